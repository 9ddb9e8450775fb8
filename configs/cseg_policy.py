"""The answer policy of Zhao et al. (arXiv 2610.17827): GRPO on Qwen3-8B, with a CSEG grader as its reward.

    jaxrl-select run --config cseg_policy --workdir runs/policy --config.rewards.cseg.model=runs/grader/export

The data is that of the other CSEG configs, so a grader from one of them has seen none of the policy's questions. The
rule checker judges; for any other pools than the seeded writer's, name a model with --config.audit.model. This config
has never run on Qwen's weights.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_base
from jaxrl_select.experiment.settings import AuditSettings, GradedPart
from jaxrl_select.tasks.cseg import answering


def get_config() -> ConfigDict:
    config = cseg_base.get_config()
    config.model = "Qwen/Qwen3-8B"
    config.dtype = "bfloat16"
    config.task = {"name": answering.NAME, "layout": "web_doc", "system_prompt": answering.SYSTEM_PROMPT}
    config.episode.update(max_prompt_tokens=28_672, max_reply_tokens=8192, thinking=True)
    config.train.update(steps=200, batch=64, learning_rate=1e-6, warmup_steps=0, weight_decay=0.01)
    config.dapo.update(group=8, temperature=1.0, clip_low=0.2, clip_high=0.2, dynamic_sampling=False, kl=1e-3)
    config.logging.update(checkpoint_every=25, validate_every=25, validation_examples=262)
    config.mesh.update(data=1, fsdp=-1)

    # `model` is "rules", a classifier, or a model or endpoint that writes verdicts. The classes explain the keys.
    as_text = {"extra_body": "{}", "cache": "", "hold": ""}
    config.rewards.outcome.weight = 0.0  # here, that the answer affirms the reference
    config.rewards.cseg = {**GradedPart().model_dump(), **as_text, "weight": 1.0}
    config.audit = {**AuditSettings().model_dump(), **as_text, "model": "rules"}
    return config
