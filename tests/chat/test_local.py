import json
from types import SimpleNamespace

import numpy as np
import pytest
from tiny import tiny_model
from toy import Toy, rows

from jaxrl_select.chat.local import Player
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.engine.sampler import Completion
from jaxrl_select.engine.scoring import Readout
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.tasks.selectbench.phrases import TOOL_NAME

CALL = f"<tool_call>{json.dumps({'name': TOOL_NAME, 'arguments': {'query': '1984'}})}</tool_call>"
TASK = SelectBench(length_free=100, length_limit=200)


class Scripted:
    """A sampler that says what it is told to, as far as it is allowed."""

    slots = 4

    def __init__(self, *turns, positions=100_000):
        self.turns, self.config, self.requests = turns, SimpleNamespace(max_positions=positions), []

    def generate(self, requests, sampling, stop_ids, on_done):
        self.requests += [(list(r.prompt), r.max_new_tokens) for r in requests]
        said = [self.turns[r.seed[-1]][: r.max_new_tokens] for r in requests]
        for index, ids in enumerate(said):
            on_done(index, Completion(ids, [-1.0] * len(ids)))


@pytest.fixture
def chat(load_tokenizer):
    return ChatFormat(load_tokenizer("scratch"), TASK.tools, thinking=False, eos_ids=[0])


@pytest.fixture
def ids(load_tokenizer):
    return lambda text: load_tokenizer("scratch").encode(text, add_special_tokens=False)


def example(context="George Orwell wrote it."):
    return TASK.example({"id": "a", "question": "Who wrote 1984?", "context": context, "answers": ["Orwell"]})


def play(chat, sampler, example, budget=200):
    return Player(chat, TASK, budget).play(sampler, [example], [()], Sampling())[0][0]


def test_the_trained_ids_are_the_sampled_ids_however_they_would_be_encoded(chat, ids):
    by_letter = [id_ for letter in "George Orwell" for id_ in ids(letter)]
    half_a_character = ids("北")[:1]
    assert by_letter != ids("George Orwell") and len(ids("北")) > 1
    first, second = [*by_letter, *ids(CALL), chat.stop_ids[0]], [*by_letter, *half_a_character, chat.stop_ids[0]]

    episode = play(chat, sampler := Scripted(first, second), example())

    assert Readout.predicting(episode.tokens, episode.sampled).data["target"].tolist() == first + second
    assert episode.tokens == sampler.requests[1][0] + second
    assert sampler.requests[1][0][: len(sampler.requests[0][0]) + len(first)] == sampler.requests[0][0] + first
    assert [message["role"] for message in episode.transcript] == ["system", "user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize("stop", [0, 1])
def test_either_stop_token_ends_a_turn_and_is_trained(chat, ids, stop):
    end = chat.stop_ids[stop]
    episode = play(chat, Scripted([*ids(CALL), end], [*ids("Orwell"), end]), example())
    assert np.array(episode.tokens)[episode.sampled].tolist().count(end) == 2
    assert TASK.reward(example(), episode.turns).value == 1 and not episode.out_of_tokens


def test_tool_text_counts_against_neither_the_limit_nor_the_penalty(chat, ids):
    turns = [*ids(CALL), chat.stop_ids[0]], [*ids("Orwell " * 12), chat.stop_ids[0]]
    short, long = example(), example("George Orwell wrote it. " * 500)
    samplers = Scripted(*turns), Scripted(*turns)
    rewards = [TASK.reward(e, play(chat, s, e).turns).value for e, s in zip((short, long), samplers, strict=True)]

    assert [s.requests[1][1] for s in samplers] == [200 - len(turns[0])] * 2
    assert rewards == pytest.approx([1 - max(0, len(turns[0]) + len(turns[1]) - 100) / 100] * 2)


def test_an_episode_ends_where_its_tokens_or_the_model_s_positions_run_out(chat, ids):
    call = [*ids(CALL), chat.stop_ids[0]]
    opening = len(chat.open(TASK.opening(example())))
    for episode in (
        play(chat, Scripted(call), example(), budget=len(call) - 1),
        play(chat, Scripted(call), example(), budget=len(call)),
        play(chat, Scripted(call, positions=opening + len(call) + 3), example()),
    ):
        assert episode.out_of_tokens and len(episode.turns) == 1 and episode.sampled[-1]
        assert TASK.reward(example(), episode.turns).score <= 0


def test_an_episode_depends_on_its_seed_and_not_on_what_is_played_beside_it():
    model, player, examples = tiny_model("llama", slots=4), Player(Toy(), Toy(), 4, 2), rows(6)
    seeds = [(0, i) for i in range(6)]
    together = player.play(model.sampler(), examples, seeds, Sampling(), n=4)
    alone, reseeded = player.play(model.sampler(), [examples[5]] * 2, [seeds[5], (1, 5)], Sampling(), n=4)

    assert [e.tokens for e in alone] == [e.tokens for e in together[5]]
    assert len({tuple(e.tokens) for e in alone + reseeded}) == 8
    scored = model.logprobs([alone[0].tokens])[0][alone[0].sampled[1:]]
    np.testing.assert_allclose(alone[0].logprobs, scored, atol=1e-5)
