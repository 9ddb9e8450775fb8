"""The likelihood of each of a few endings, such as " A" to " D", after plain-text prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxrl_select.engine import scoring
from jaxrl_select.errors import UserError
from jaxrl_select.handle import Model
from jaxrl_select.model import heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params


class Endings:
    """Tokenises as lm-evaluation-harness does: an ending is the tokens that it adds to its prompt's.

    Args:
        sample: A prompt. All must end in the same line, so that an ending is the same tokens after each.
        positions: The model's.

    Attributes:
        room: The most tokens that a prompt may have.
    """

    def __init__(self, tokenizer: Any, sample: str, endings: Sequence[str], positions: int):
        self._tokenizer = tokenizer
        prompt, *wholes = self.encode([sample, *(sample + ending for ending in endings)])
        self._endings = [tuple(whole[len(prompt) :]) for whole in wholes]
        if any(whole[: len(prompt)] != prompt for whole in wholes) or len({(), *self._endings}) <= len(endings):
            raise UserError(
                f"the tokenizer of {tokenizer.name_or_path} does not give {', '.join(map(repr, endings))} tokens of "
                f"their own after {sample[-7:]!r}, so their likelihoods cannot be compared"
            )
        self.room = positions + 1 - max(map(len, self._endings))

    def encode(self, prompts: Sequence[str]) -> list[list[int]]:
        """With a first token such as BOS where the tokenizer adds one. Control tokens in a prompt stay text."""
        options = {"split_special_tokens": True, "return_attention_mask": False, "verbose": False}
        return self._tokenizer(list(prompts), **options)["input_ids"]

    def logprobs(self, model: Model, prompts: Sequence[Sequence[int]]) -> np.ndarray:
        """[prompts, endings]. Endings that differ only in their last token, as letters do, share one readout."""
        stems = list(dict.fromkeys(ending[:-1] for ending in self._endings))
        tokens = tuple(sorted({token for ending in self._endings for token in ending}))
        readouts = [
            scoring.Readout([*prompt, *stem], len(prompt) - 1 + np.arange(len(stem) + 1))
            for stem in stems
            for prompt in prompts
        ]
        values = scoring.read(model.config, model.params, readouts, _Likelihoods(tokens), model.settings)
        columns = []
        for ending in self._endings:
            after_stem = np.stack(values[stems.index(ending[:-1]) * len(prompts) :][: len(prompts)])
            columns.append(sum(after_stem[:, i, tokens.index(token)] for i, token in enumerate(ending)))
        return np.stack(columns, axis=1)


@dataclass(frozen=True)
class _Likelihoods:
    """The `Reader` of the same few tokens' log-probabilities at every position."""

    tokens: tuple[int, ...]

    def __call__(self, config: ModelConfig, params: Params, hidden: jax.Array, data: scoring.Data) -> jax.Array:
        return jax.nn.log_softmax(heads.logits(config, params, hidden))[..., np.array(self.tokens)]
