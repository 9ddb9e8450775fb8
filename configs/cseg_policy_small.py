"""The answer policy on SmolLM2-135M-Instruct, sized for two CPU cores.

    jaxrl-select run --config cseg_policy_small --workdir runs/policy \\
        --config.rewards.cseg.model=runs/classifier/export

A classifier is its only reward, and the rule checker judges it. The warm start imitates all nine types of answer
equally, so it knows every form and prefers none.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_policy


def get_config() -> ConfigDict:
    config = cseg_policy.get_config()
    config.model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config.task.update(layout="lines", system_prompt="Answer with citations.")
    # Another seed than the classifier's, since with other sizes the same one would give its training questions.
    config.data.update(train_size=0, test_size=9, seed=7)
    config.cseg.update(policy_size=600, policy_test_size=200, warm_start_size=2304)
    config.episode.update(max_prompt_tokens=512, max_reply_tokens=64, thinking=False)
    # One epoch. Citing the right documents is learned far more cheaply here than from rewards.
    config.warm_start.update(steps=48, batch=48, learning_rate=1e-4, muon=20.0, warmup_steps=3, cooldown_steps=20)
    config.train.update(steps=60, batch=6, learning_rate=3e-5, muon=15.0, warmup_steps=2, cooldown_steps=10)
    config.dapo.kl = 0.0  # the reference is a mixture of mistakes, and reading it would take an eighth of each step
    config.rewards.cseg.dtype = "bfloat16"  # as the classifier was trained
    config.engine.update(slots=48, pack_tokens=768, pad_tokens=64)  # a step's answers at once, in few shapes
    config.logging.update(checkpoint_every=5, keep_checkpoints=1, validate_every=0)
    config.mesh.update(data=-1, fsdp=1)
    return config
