"""Every key and its default. Each experiment starts from this and sets what differs, `model` at the least."""

import dataclasses

from ml_collections import ConfigDict

from jaxrl_select.experiment.settings import JudgeSettings
from jaxrl_select.tasks.selectbench import SelectBench


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0  # of the data order, the sampling and a scratch model's weights
    config.model = ""  # a hub name, a folder, or "scratch"
    config.revision = ""  # on the hub
    config.scratch = {}  # for "scratch": the contents of its config.json
    config.dtype = "float32"  # of the computation, or "bfloat16"; weights and Adam's state are always float32

    # "selectbench" or "FILE.py:CLASS", then its arguments: matcher, system_prompt, length_free, length_limit.
    config.task = {"name": "selectbench", **dataclasses.asdict(SelectBench())}

    config.data = {
        "train": "",  # a path or glob of source files; with none, the built-in fictional world
        "test": "",  # the same; with none, test questions are held out from `train`
        "prepared": "",  # or else a folder that `prepare` made, which fixes the keys below
        "train_size": 1300,  # a tenth of these are validation
        "test_size": 325,
        "seed": 42,  # apart from `seed`, so that runs with different seeds share one test set
        "pool_sources": False,  # draw from all training files alike, and not in the paper's mix of sources
    }
    config.episode = {
        "max_prompt_tokens": 768,  # before the first turn; a longer prompt is refused, never cut
        "max_reply_tokens": 3072,  # the model's tokens over all turns; tool text does not count
        "thinking": True,  # for chat templates that can turn reasoning off
    }

    # After the warm-up the rate stays "constant", or falls along a "cosine" towards 0, which fixes the stage's `steps`.
    adamw = {"weight_decay": 0.1, "max_grad_norm": 1.0, "schedule": "constant"}
    # SFT ends before `steps` once it has made `epochs` passes, unless that is 0. The warm-up is `warmup_steps`, or
    # `warmup_share` of the stage if that is longer.
    adamw |= {"epochs": 0.0, "warmup_share": 0.0}
    adamw |= {"cooldown_steps": 0}  # over so many last steps, the rate falls to 0 in a straight line
    adamw |= {"muon": 0.0}  # above 0, the layers' matrices take Muon's updates, at this multiple of the rate
    # SFT on the task's demonstrations, for a model that cannot yet call a tool. `batch` counts conversations.
    config.warm_start = {"steps": 0, "batch": 8, "learning_rate": 5e-5, "warmup_steps": 2, **adamw}
    # With "dapo", `batch` counts kept groups; with "sft", conversations.
    config.train = {"objective": "dapo", "steps": 130, "batch": 9, "learning_rate": 5e-7, "warmup_steps": 10, **adamw}
    config.dapo = {
        "group": 8,  # episodes for each prompt
        "temperature": 1.0,
        "top_p": 1.0,
        "top_k": 0,  # 0 cuts nothing
        "clip_low": 0.2,
        "clip_high": 0.28,
        "dual_clip": 10.0,
        "dynamic_sampling": True,  # drop groups whose unshaped scores are all equal, and draw others
        "max_rounds": 10,  # of drawing, after which the groups found so far are the batch
        "updates_per_batch": 1,  # the clips act only from the second on
        "kl": 0.0,  # the weight of a KL loss (the k3 estimator) against the model that the stage starts from
    }
    # With a `model` (the URL of an endpoint, a hub name or a folder), a judge gives SelectBench's score in place of the
    # rule. `jaxrl_select.chat.settings.RespondentSettings` explains the keys. A local judge reasons only if `thinking`.
    config.judge = {**JudgeSettings().model_dump(), "extra_body": "{}", "cache": ""}
    # The reward is a weighted sum. `outcome` is the task's own, or the judge's. `own` is FILE.py:NAME, a function of an
    # example and its turns, and a config file may add more like it under other names.
    config.rewards = {"outcome": {"weight": 1.0}, "own": {"weight": 0.0, "function": ""}}

    # The remaining keys may change when a run is resumed.
    config.logging = {
        "checkpoint_every": 10,  # steps; the last step is always saved
        "keep_checkpoints": 2,
        "validate_every": 10,  # steps, and before the first and after the last; 0 for never
        "validation_examples": 130,  # at most
        "rollout_groups": 2,  # written to rollouts/ at each step
    }
    config.mesh = {"data": -1, "fsdp": 1, "tensor": 1}  # -1 takes all remaining devices
    # See `jaxrl_select.engine.settings.EngineSettings`. None is the platform's default.
    config.engine = dict.fromkeys(("pack_tokens", "pad_tokens", "head_tokens", "remat", "slots", "burst", "cache_gib"))
    return config
