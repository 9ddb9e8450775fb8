import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.chat.tool_calls import TAGS
from jaxrl_select.errors import UserError


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_texts_give_the_same_bytes_in_any_order_and_folder(corpus, scratch_folder, tmp_path):
    train_tokenizer(reversed(corpus), tmp_path / "elsewhere", vocab_size=400)
    assert files(tmp_path / "elsewhere") == files(scratch_folder)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from(" \n\r\t\0aZ1.▁Ġé北🙂")))
def test_whitespace_and_unseen_characters_round_trip(load_tokenizer, text):
    tokenizer = load_tokenizer("scratch")
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_control_tokens_roles_and_frequent_words_are_single_tokens(load_tokenizer):
    words = ["<|im_start|>", "<|im_end|>", "<|endoftext|>", *TAGS, "assistant", "arguments", " Orwell", "Łódź"]
    assert [len(load_tokenizer("scratch").encode(word)) for word in words] == [1] * len(words)


@pytest.mark.parametrize("vocab_size", [265, 280, 100_000])
def test_vocab_size_is_an_upper_bound(corpus, tmp_path, vocab_size):
    train_tokenizer(corpus, tmp_path, vocab_size=vocab_size)
    ids = sorted(AutoTokenizer.from_pretrained(tmp_path).get_vocab().values())
    assert ids == list(range(len(ids)))
    assert min(vocab_size, 300) <= len(ids) <= vocab_size


@pytest.mark.parametrize("model_type", ["qwen3_5", "qwen3_5_text", "qwen3", "qwen2", "llama"])
def test_a_model_config_beside_it_changes_nothing(corpus, scratch_folder, load_tokenizer, tmp_path, model_type):
    shutil.copytree(scratch_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    messages = [{"role": "user", "content": " ".join(corpus) + "  北京</think>"}]
    beside, alone = AutoTokenizer.from_pretrained(tmp_path), load_tokenizer("scratch")
    assert beside.apply_chat_template(messages) == alone.apply_chat_template(messages)
    assert len(beside) == len(alone)


@pytest.mark.parametrize(("texts", "vocab_size", "cause"), [(["a"], 264, "need 265"), ([""], 400, "no text")])
def test_impossible_requests_are_refused(tmp_path, texts, vocab_size, cause):
    with pytest.raises(UserError, match=cause):
        train_tokenizer(texts, tmp_path, vocab_size=vocab_size)
