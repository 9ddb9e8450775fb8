"""Against transformers, which builds and saves the models. Its figures come from one unpadded row at a time."""

import copy
import dataclasses

import jax
import numpy as np
import pytest
import safetensors.numpy
from tiny import CONFIGS

import jaxrl_select
from jaxrl_select.engine import scoring
from jaxrl_select.model import huggingface
from jaxrl_select.train.losses import cross_entropy

pytestmark = pytest.mark.slow

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 100,  # of four pairs, one keeps its speed, one is blended and two are slowed
}
HYBRID = {
    **CONFIGS["hybrid"],
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_value_head_dim": 12,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 100.0,
        "partial_rotary_factor": 0.5,
        "mrope_interleaved": True,
        "mrope_section": [2, 1, 1],
    },
}
VISION = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2, "out_hidden_size": 32, "patch_size": 2}
RANDOM = {
    "llama": CONFIGS["llama"],
    "llama3-rope": {**CONFIGS["llama"], "rope_scaling": LLAMA3_ROPE, "tie_word_embeddings": False},
    "llama-linear-rope-biases": {
        **CONFIGS["llama"],
        "rope_scaling": {"type": "linear", "factor": 4.0},
        "attention_bias": True,
        "mlp_bias": True,
    },
    "qwen2": {**CONFIGS["qwen2"], "rope_theta": 1e6},
    "qwen3": CONFIGS["qwen3"],
    "qwen3.5-text": HYBRID,
    "qwen3.5-wrapped": {
        "model_type": "qwen3_5",
        "text_config": HYBRID,
        "vision_config": VISION,
        "tie_word_embeddings": True,
    },
}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def auto_class(name):
    import transformers

    return transformers.AutoModelForImageTextToText if name == "qwen3.5-wrapped" else transformers.AutoModelForCausalLM


def random_reference(torch, name):
    from transformers import AutoConfig

    torch.manual_seed(0)
    reference = auto_class(name).from_config(AutoConfig.for_model(**copy.deepcopy(RANDOM[name]))).eval()
    for key, weight in reference.named_parameters():
        # Slow decay, since a state that fades fast hides what is wrong with it.
        mean = -3.0 if key.endswith("A_log") else 0.7 if key.endswith("norm.weight") else 0.0
        torch.nn.init.normal_(weight, mean, weight.shape[-1] ** -0.5 if weight.ndim > 1 else 0.3)
    return reference


@pytest.fixture(scope="module", params=[*RANDOM, SMOL])
def pair(request, torch, tmp_path_factory):
    """Our model, transformers' own, and token sequences that share prefixes."""
    if request.param == SMOL:
        model = jaxrl_select.load(SMOL)
        texts = [f"The capital of France is Paris, and that of {rest}." for rest in ("Peru is Lima", "Mali is Bamako")]
        reference = auto_class(SMOL).from_pretrained(model.folder, dtype=torch.float32)
        return model, reference, [model.tokenizer.encode(text) for text in texts]
    reference, folder = random_reference(torch, request.param), tmp_path_factory.mktemp("source")
    reference.save_pretrained(folder)
    return jaxrl_select.load(folder), reference, branching()


def branching():
    ids = np.random.default_rng(0).integers(3, 96, 200).tolist()
    return [ids[:100], ids[:70] + ids[150:], ids[100:105]]


def reference_logprobs(torch, reference, tokens):
    ids = torch.tensor([tokens])
    return reference(input_ids=ids, use_cache=False).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]


def assert_scores_match(torch, model, reference, sequences):
    for tokens, ours in zip(sequences, model.logprobs(sequences), strict=True):
        np.testing.assert_allclose(ours, reference_logprobs(torch, reference, tokens).detach(), atol=1e-3, rtol=0)


def gradient(model, sequences):
    readouts = [scoring.Readout.predicting(tokens, np.arange(len(tokens)) > 0) for tokens in sequences]
    return scoring.gradient(model.config, model.params, readouts, cross_entropy, model.settings)


def test_scores_match_transformers(torch, pair):
    assert_scores_match(torch, *pair)


def test_sampled_tokens_have_the_log_probabilities_that_transformers_gives_them(torch, pair):
    model, reference, sequences = pair
    groups = model.generate(sequences[:2], n=2, max_new_tokens=12, stop_ids=[])
    for prompt, group in zip(sequences[:2], groups, strict=True):
        for completion in group:
            expected = reference_logprobs(torch, reference, prompt + completion.tokens)[-12:].detach()
            np.testing.assert_allclose(completion.logprobs, expected, atol=1e-3, rtol=0)


def test_the_gradient_of_every_weight_matches_autograd(torch, pair, monkeypatch):
    def norm_in_float64(norm, x):
        return torch.nn.functional.rms_norm(x, norm.weight.shape, norm.weight, norm.variance_epsilon)

    # On SmolLM2, PyTorch's float32 gradient is itself off by 1e-3, and Llama's norm casts to float32 on its own.
    monkeypatch.setattr("transformers.models.llama.modeling_llama.LlamaRMSNorm.forward", norm_in_float64)
    model, reference, sequences = pair
    reference = copy.deepcopy(reference).double()
    grads, sums = gradient(model, sequences)
    loss = -sum(reference_logprobs(torch, reference, tokens).sum() for tokens in sequences)
    loss.backward()
    expected = {name: weight.grad.numpy() for name, weight in reference.named_parameters() if weight.grad is not None}

    assert sums["loss"] == pytest.approx(loss.item(), rel=1e-5)
    names = huggingface.tensor_names(model.config, expected)  # refuses a weight that only one side has
    for name, ours in zip(jax.tree.leaves(names), jax.tree.leaves(grads), strict=True):
        scale = np.abs(expected[name]).max()
        assert scale > 0, name
        assert np.abs(np.asarray(ours) - expected[name]).max() < 5e-4 * scale, name


def stored(folder):
    tensors = {
        name: t for path in folder.glob("*.safetensors") for name, t in safetensors.numpy.load_file(path).items()
    }
    return {name: (tensor.shape, tensor.dtype, tensor.tobytes()) for name, tensor in tensors.items()}


@pytest.mark.parametrize("name", ["llama", "qwen3.5-text", "qwen3.5-wrapped"])
def test_transformers_loads_a_trained_export_of_a_sharded_bfloat16_checkpoint(torch, name, tmp_path):
    random_reference(torch, name).to(torch.bfloat16).save_pretrained(tmp_path / "source", max_shard_size="20KB")
    model, sequences = jaxrl_select.load(tmp_path / "source"), branching()
    model.export(tmp_path / "untrained")
    assert len(list((tmp_path / "untrained").glob("*.safetensors"))) > 1
    assert stored(tmp_path / "untrained") == stored(tmp_path / "source")

    grads, _ = gradient(model, sequences)
    trained = dataclasses.replace(model, params=jax.tree.map(lambda w, g: w - 1e-3 * g, model.params, grads))
    assert trained.logprobs(sequences)[0].sum() > model.logprobs(sequences)[0].sum() + 1
    trained.export(tmp_path / "trained")
    reference, report = auto_class(name).from_pretrained(tmp_path / "trained", output_loading_info=True)
    assert not any(report.values())
    assert reference.dtype == torch.float32
    assert_scores_match(torch, trained, reference, sequences)


@pytest.mark.parametrize("name", ["llama", "qwen3.5-wrapped"])
def test_transformers_loads_the_decoder_of_a_classifier_with_fewer_layers(torch, name, tmp_path):
    random_reference(torch, name).save_pretrained(tmp_path / "source", max_shard_size="20KB")
    whole = jaxrl_select.load(tmp_path / "source")
    model = whole.first_layers(len(whole.config.layers) - 1).with_classes(["yes", "no"])
    model.export(tmp_path / "out")
    reference, report = auto_class(name).from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not any(report.values())
    assert_scores_match(torch, model, reference, branching())


def test_bfloat16_scores_are_as_close_to_float32_as_those_of_transformers(torch):
    model = jaxrl_select.load(SMOL, dtype="bfloat16")
    tokens = model.tokenizer.encode("Retrieved passages may be stale, so a careful reader checks one against another.")
    exact, theirs = (
        reference_logprobs(torch, auto_class(SMOL).from_pretrained(model.folder, dtype=dtype), tokens).detach().float()
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert 0 < np.abs(model.logprobs([tokens])[0] - exact.numpy()).mean() < 1.5 * (theirs - exact).abs().mean()
