"""Every stage on a tiny Qwen3.5 hybrid with random weights, in under two minutes and with no network.

    jaxrl-select run --config smoke --workdir runs/smoke

It shows that an installation works. The model learns to call the tool, and little else.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()
    config.model = "scratch"
    config.scratch = {
        "model_type": "qwen3_5_text",
        "architectures": ["Qwen3_5ForCausalLM"],
        "vocab_size": 1024,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "max_position_embeddings": 8192,
        "tie_word_embeddings": True,
    }
    config.data.update(train_size=80, test_size=16)
    config.episode.update(max_reply_tokens=64, thinking=False)
    config.task.update(length_free=48, length_limit=64)
    config.warm_start.update(steps=40, batch=4, learning_rate=1e-2)
    config.train.update(steps=3, batch=2, learning_rate=1e-4, warmup_steps=0)
    config.logging.update(checkpoint_every=1, validate_every=100, validation_examples=8)
    config.engine.update(pack_tokens=256, pad_tokens=256)  # so small a model spends its time compiling
    return config
