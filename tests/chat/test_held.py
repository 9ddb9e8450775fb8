import dataclasses
import functools
import json
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from tiny import CONFIGS

from jaxrl_select import sharding
from jaxrl_select.chat.asking import Prompt
from jaxrl_select.chat.forms import prompt_for
from jaxrl_select.chat.held import Draft, Scribe
from jaxrl_select.chat.local_respondent import ATTEMPTS, LocalRespondent
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.engine.sampler import Sampler
from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.model import params
from jaxrl_select.model.config import from_hugging_face

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


class Form(BaseModel):
    reason: str = Field(json_schema_extra={"maxLength": 24})
    verdict: Literal["pass", "pass_late", "fail", -1]
    sure: bool
    note: str


PROMPT = prompt_for(Form, [{"role": "user", "content": "Who wrote it?"}], max_tokens=80)


def written(scribe, chat, answer, limit=200):
    """The reply of a model that is `answer(draw)`."""
    draft = Draft(limit)
    writing = scribe.held(draft, PROMPT.form)
    try:
        draw = next(writing)
        while True:
            ids = answer(draw)[: draw.limit]
            end = next((i + 1 for i, token in enumerate(ids) if token in draw.stop_ids), None)
            draw = writing.send(ids[:end])
    except StopIteration:
        assert len(draft.ids) <= limit
        return PROMPT.read(chat.read(draft.ids).text, len(draft.ids), draft.finished, "", closed=True)


@pytest.fixture(scope="module")
def scribe_of(load_tokenizer):
    @functools.cache
    def make(name, thinking):
        chat = ChatFormat(load_tokenizer(name), thinking=thinking)
        return Scribe(chat, len(load_tokenizer(name))), chat, len(load_tokenizer(name))

    return make


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("name", ["scratch", "forgets_reasoning", slow("Qwen3-4B"), slow("Qwen3.5-4B")])
@settings(derandomize=True, max_examples=40, deadline=None)
@given(seed=st.integers(0, 2**32), limit=st.integers(80, 200))
def test_whatever_a_model_draws_the_reply_fits_the_form(scribe_of, name, thinking, seed, limit):
    (scribe, chat, size), rng = scribe_of(name, thinking), np.random.default_rng(seed)
    awkward = [*chat.control_ids, *(i for text in ('"', "\\", '\\"', '."', "\n", "{", "\\u") for i in chat.write(text))]

    def answer(draw):
        ids = np.where(rng.random(300) < 0.2, rng.choice(awkward, 300), rng.integers(0, size, 300))
        return [int(rng.choice(draw.allowed))] if draw.allowed else ids.tolist()

    reply = written(scribe, chat, answer, limit)
    assert reply.value and len(reply.value.reason) <= 24, reply
    assert ("</think>" in reply.text) == bool(chat.reasoning)
    if name.startswith("Qwen"):
        assert bool(chat.reasoning) == thinking


@pytest.mark.parametrize("verdict", ["pass", "pass_late", "fail", -1])
def test_a_model_that_keeps_to_the_form_says_what_it_meant(scribe_of, verdict):
    scribe, chat, _ = scribe_of("scratch", False)
    meant = Form(reason='a "b".', verdict=verdict, sure=False, note="Łódź \\ 北京")
    draft, text = Draft(200), json.dumps(meant.model_dump(), ensure_ascii=False)
    writing = scribe.held(draft, PROMPT.form)
    with pytest.raises(StopIteration):
        draw = next(writing)
        while True:
            rest = text.removeprefix(chat.spell(draft.ids))
            ids = (
                [max(draw.allowed, key=lambda i: rest.startswith(chat.spell([i])) * len(chat.spell([i])))]
                if draw.allowed
                else chat.write(rest)
            )
            draw = writing.send(ids[: next((i + 1 for i, token in enumerate(ids) if token in draw.stop_ids), None)])
    assert chat.read(draft.ids).text == text and draft.finished


@pytest.fixture(scope="module")
def respondent(load_tokenizer):
    tokenizer = load_tokenizer("scratch")
    config = from_hugging_face({**CONFIGS["hybrid"], "vocab_size": len(tokenizer), "max_position_embeddings": 400})
    weights = params.initialise(config, sharding.make_mesh(), 0)
    engine = EngineSettings.for_platform(slots=8, pad_tokens=128)

    def make(**options):
        loaded = Sampler(config, weights, engine), ChatFormat(tokenizer, thinking=False)
        return LocalRespondent(lambda: loaded, dict, name="tiny", **options)

    return make


def asking(text, **fields):
    return dataclasses.replace(PROMPT, messages=[{"role": "user", "content": text}], **fields)


def test_a_random_model_fills_forms_and_an_answer_does_not_depend_on_its_company(respondent):
    prompts = [asking("Who?"), asking("Who?", temperature=1.0), asking("Who?", temperature=1.0, seed=1)]
    model = respondent()
    waits = [model.start([prompt]) for prompt in prompts]
    answers = [wait()[0] for wait in reversed(waits)][::-1]
    assert all(answer.value for answer in answers) and len({answer.text for answer in answers}) == 3
    assert answers[1:2] == respondent().ask(prompts[1:2]) and model.usage.requests == 3


def test_an_unreadable_reply_is_retried_and_a_long_prompt_spoils_no_other(respondent):
    model = respondent(hold=False)
    free = Prompt(PROMPT.messages, str, max_tokens=3)
    unreadable, long, fine = model.ask([asking("Who?", max_tokens=3), asking("x" * 500), free])
    assert unreadable.value is None and model.usage.requests == ATTEMPTS + 1
    assert long.failure.startswith("too long") and "400 positions" in long.failure
    assert fine.value is not None and fine.completion_tokens == 3 and not fine.finished


def test_text_before_a_fork_is_read_once_over_separate_calls(respondent):
    model, pool = respondent(), "x" * 100
    first, second = (Prompt([{"role": "user", "content": f"{pool} {q}"}], str, None, 2, forks=(100,)) for q in "ab")
    model.ask([first])
    read = model.sampler.cache.tokens_read
    assert model.ask([second]) == respondent().ask([dataclasses.replace(second, forks=())])
    assert model.sampler.cache.tokens_read - read <= read - 100
