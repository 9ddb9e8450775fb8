"""What the generative graders share: the keys of the node task, and the two stages of Zhao et al. (arXiv 2610.17827).

The configs at their sizes need accelerators, and have never been run on Qwen's weights.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_base
from jaxrl_select.experiment.settings import TeacherSettings

_ADAMW = {"batch": 64, "warmup_steps": 0, "weight_decay": 0.01, "max_grad_norm": 1.0}
# How many traces are kept is known only once the teacher has answered, so `steps` is no more than a bound.
SFT = {**_ADAMW, "epochs": 1.0, "steps": 100_000, "learning_rate": 1e-5, "schedule": "cosine", "warmup_share": 0.03}
GRPO = {**_ADAMW, "steps": 400, "learning_rate": 1e-6}


def get_config() -> ConfigDict:
    config = cseg_base.get_config()
    config.update(model="Qwen/Qwen3-4B", dtype="bfloat16")
    config.mesh.update(data=1, fsdp=-1)
    config.task = {
        "name": "cseg_grader",
        "prompts": "",  # "full", "terse" or a prompt_config.json; with none, those that `model` was trained on, or full
        "examples": "constructed",  # or "released" layer examples, or labelled "natural" rollouts
        "files": "",  # a path or glob of those
        "validation_files": "",  # released layer examples, in place of the prepared validation split
        "traces": "",  # what SFT imitates: "teacher", a file from `teach`, the known "facts", or the "format" alone
        "order": "pools",  # a pool's examples are batched together; "shuffled" is the paper's
        "max_sft_tokens": 24_576,  # of a prompt and its trace; longer ones are left out, and counted
        "test_reply_tokens": 4096,  # at one node, before and after
    }
    # `jaxrl_select.chat.settings.RespondentSettings` explains the keys. `model` is a hub name, a folder or a URL.
    config.teacher = {**TeacherSettings().model_dump(), "extra_body": "{}", "cache": ""}
    config.episode.update(max_prompt_tokens=20_608, max_reply_tokens=1024)  # longer prompts are left out, and counted
    config.dapo.update(clip_high=0.2, dynamic_sampling=False, kl=1e-3)
    config.logging.update(validate_every=25, validation_examples=300)
    return config


def small(config: ConfigDict) -> ConfigDict:
    """SmolLM2-135M on two CPU cores. A batch of 30 is about one question: three pools, and two examples a cell."""
    config.model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config.data.update(train_size=940, test_size=180)
    config.cseg.update(cell_size=140, policy_size=0, policy_test_size=0, warm_start_size=0)
    config.task.update(prompts="terse", test_reply_tokens=48)
    config.episode.update(max_prompt_tokens=1024, max_reply_tokens=48, thinking=False)
    config.dapo.group = 4
    config.engine.slots = 64
    config.logging.update(checkpoint_every=25, keep_checkpoints=1, validate_every=1000, validation_examples=45)
    return config
