"""A tokenizer for a model trained from scratch, learned with SentencePiece in seconds.

Beside a Qwen config, `AutoTokenizer` ignores the saved tokenizer's class and pipeline, and rebuilds Qwen's byte-level
ones around the vocabulary. So SentencePiece learns its pieces over that pipeline's output, where each character
stands for one byte. All 256 are in the vocabulary, which is the byte fallback.
"""

import io
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import AddedToken
from tokenizers.pre_tokenizers import ByteLevel
from transformers import Qwen3_5Tokenizer

from jaxrl_select.chat.tool_calls import TAGS
from jaxrl_select.errors import UserError

_PAD, _TURN_START, _TURN_END = _SPECIAL = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
# What the template writes around the text of every episode.
_SCAFFOLDING = ("system", "user", "assistant", "tools", "tool", '{"name": "", "arguments": {"a": "a"}}')


def train_tokenizer(texts: Iterable[str], folder: Path, *, vocab_size: int) -> None:
    """Saves a tokenizer of at most `vocab_size` tokens, with a chat template, for `AutoTokenizer` to load.

    The same texts, in any order, give the same files.
    """
    alphabet = sorted(ByteLevel.alphabet())
    fixed = len(_SPECIAL) + len(alphabet) + len(TAGS)
    if vocab_size < fixed:
        raise UserError(f"vocab_size is {vocab_size}, but the bytes and control tokens alone need {fixed}.")
    words = _count_words(texts)
    if not words:
        raise UserError("There is no text to train a tokenizer on.")
    words.update(dict.fromkeys(_count_words(_SCAFFOLDING), max(words.values())))

    pieces = _learn_pieces(words, vocab_size - fixed)
    vocab = {token: id_ for id_, token in enumerate([*_SPECIAL, *alphabet, *pieces])}
    # SentencePiece ranks pieces, not pairs: any two tokens that spell a piece merge at its rank.
    splits = ((piece[:i], piece[i:]) for piece in pieces for i in range(1, len(piece)))
    merges = [(left, right) for left, right in splits if left in vocab and right in vocab]

    # Loosely typed, since the constructor's annotations rule out pairs and None, both of which it accepts.
    bpe: dict[str, Any] = {"vocab": vocab, "merges": merges, "unk_token": None}
    tokenizer = Qwen3_5Tokenizer(**bpe, pad_token=_PAD, eos_token=_TURN_END, extra_special_tokens=[_TURN_START])
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in TAGS])
    tokenizer.chat_template = (resources.files("jaxrl_select.chat") / "scratch_template.jinja").read_text("utf-8")
    tokenizer.save_pretrained(folder)


def _count_words(texts: Iterable[str]) -> Counter[str]:
    pipeline = Qwen3_5Tokenizer().backend_tokenizer
    normalize, split = pipeline.normalizer.normalize_str, pipeline.pre_tokenizer.pre_tokenize_str
    return Counter(word for text in texts for word, _ in split(normalize(text)))


def _learn_pieces(words: Mapping[str, int], limit: int) -> list[str]:
    """Up to `limit` pieces of two bytes or more, in the order that byte-pair encoding found them."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in sorted(words.items())),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=limit + len(set("".join(words))) + 3,  # It counts single bytes and three tokens of its own.
        hard_vocab_limit=False,
        character_coverage=1.0,
        # The words are already normalized and split.
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        split_by_unicode_script=False,
        split_by_number=False,
        num_threads=1,
        minloglevel=2,
    )
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ordinary = (id_ for id_ in range(len(learned)) if not learned.is_control(id_) and not learned.is_unknown(id_))
    return [piece for piece in map(learned.id_to_piece, ordinary) if len(piece) > 1][:limit]
