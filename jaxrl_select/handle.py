"""`jaxrl_select.load`: a thin handle over the pure functions."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jax.sharding import Mesh

from jaxrl_select import sharding
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.engine import scoring
from jaxrl_select.engine.sampler import Completion, Request, Sampler
from jaxrl_select.engine.settings import EngineSettings, token_array
from jaxrl_select.errors import UserError
from jaxrl_select.model import class_heads, huggingface
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.heads import Sampling
from jaxrl_select.model.params import Params


@dataclasses.dataclass
class Model:
    """A decoder with its weights. `folder` is where it came from."""

    config: ModelConfig
    params: Params
    folder: Path
    settings: EngineSettings

    @functools.cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.folder)

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """For each list of token ids, the log-probability of every token but the first."""
        arrays = [token_array(self.config, tokens, f"sequence {i}").tolist() for i, tokens in enumerate(sequences)]
        readouts = [scoring.Readout.predicting(tokens, np.arange(len(tokens)) > 0) for tokens in arrays]
        return scoring.read(self.config, self.params, readouts, scoring.LogProbabilities(), self.settings)

    def generate(
        self,
        prompts: Sequence[Sequence[int]],
        n: int = 1,
        max_new_tokens: int = 64,
        temperature: float = 1.0,
        seed: int = 0,
        *,
        top_p: float = 1.0,
        top_k: int = 0,
        stop_ids: Iterable[int] | None = None,
    ) -> list[list[Completion]]:
        """`n` completions of each prompt. A checkpoint's own generation config is never applied.

        `stop_ids` defaults to the config's end-of-text ids and, where the model has a tokenizer, its end of turn.
        """
        if n < 1 or seed < 0:
            raise UserError(f"n must be at least 1 and seed at least 0, not {n} and {seed}")
        sampling = Sampling(temperature, top_p, top_k)
        # Checked here as well, so that an error numbers the prompt and not one of its n requests.
        prompts = [token_array(self.config, p, f"prompt {i}", max_new_tokens).tolist() for i, p in enumerate(prompts)]
        requests = [Request(p, max_new_tokens, (seed, i, j)) for i, p in enumerate(prompts) for j in range(n)]
        done = self.sampler().generate(requests, sampling, self._stop_ids() if stop_ids is None else stop_ids)
        return [done[i : i + n] for i in range(0, len(done), n)]

    def with_classes(self, classes: Sequence[str]) -> "Model":
        """The same decoder, sharing its arrays, with logits of these names. Those that are new to it are 0."""
        config = dataclasses.replace(self.config, classes=tuple(classes))
        rows = class_heads.rearranged(self.config, self.params, config.classes)
        return dataclasses.replace(self, config=config, params=class_heads.attach(config, self.params, rows))

    def first_layers(self, count: int) -> "Model":
        """Without the later layers, and sharing the arrays of the others."""
        config = dataclasses.replace(self.config, layers=self.config.layers[:count])
        return dataclasses.replace(self, config=config, params={**self.params, "layers": self.params["layers"][:count]})

    def sampler(self) -> Sampler:
        """A sampler on the current weights, for callers whose later turns continue earlier ones."""
        return Sampler(self.config, self.params, self.settings)

    def export(self, out: str | Path) -> None:
        """Writes a folder that transformers loads."""
        huggingface.export(self.config, self.params, self.folder, Path(out))

    def _stop_ids(self) -> Iterable[int]:
        if not any(self.folder.glob("tokenizer*")):
            return self.config.eos_ids
        return {*self.config.eos_ids, self.tokenizer.eos_token_id} - {None}


def load(
    model: str | Path,
    dtype: str = "float32",
    *,
    revision: str | None = None,
    mesh: Mesh | None = None,
    settings: EngineSettings | None = None,
) -> Model:
    """Loads a model by hub name or from a folder, onto `mesh` or else one device.

    `dtype` is that of the computation, "float32" or "bfloat16". The weights are float32 either way.
    """
    folder = huggingface.locate(model, revision)
    config = huggingface.read_config(folder, dtype)
    params = huggingface.load_params(folder, config, mesh or sharding.make_mesh())
    return Model(config, params, folder, settings or EngineSettings.for_platform())
