from pathlib import Path

import pytest
from transformers import AutoTokenizer

from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.data.records import read_rows
from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tokenizer_with(tmp_path_factory):
    """A small tokenizer with the given chat template, saved in the folder that is its `name_or_path`."""
    learned = tmp_path_factory.mktemp("learned")
    train_tokenizer(["Ada Varn was born in Paris, says the search query."] * 3, learned, vocab_size=320)

    def make(template=None):
        tokenizer, folder = AutoTokenizer.from_pretrained(learned), tmp_path_factory.mktemp("tokenizer")
        tokenizer.chat_template = template or tokenizer.chat_template
        tokenizer.save_pretrained(folder)
        return AutoTokenizer.from_pretrained(str(folder))

    return make


@pytest.fixture(scope="session", params=["json calls", "element calls, with the reasoning opened"])
def tokenizer(request, tokenizer_with):
    elements = Path(__file__).parents[1] / "chat/elements.jinja"
    return tokenizer_with(None if request.param == "json calls" else elements.read_text())


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cseg")
    prepare_cseg(folder, Recipe(test_size=9, train_size=0, policy_size=5, policy_test_size=0, warm_start_size=9))
    return folder


@pytest.fixture(scope="session")
def answered(prepared):
    """A trajectory of each of the nine types."""
    return [row for _, row in read_rows(prepared / "policy_warm_start.jsonl")]
