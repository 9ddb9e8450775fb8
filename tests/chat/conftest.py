import functools
import gzip
import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from jaxrl_select.chat.scratch_tokenizer import train_tokenizer

NO_TOOLS = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)
SMALL_TEMPLATES = {
    "elements": (Path(__file__).parent / "elements.jinja").read_text(),
    "no_tools": NO_TOOLS,
    "foreign_calls": "{{ tools | tojson if tools }}"
    + NO_TOOLS.replace("m.content", "m.content + ('CALLS ' + m.tool_calls | tojson if m.tool_calls else '')"),
    "refuses_results": "{{ raise_exception('no such role') if 'tool' in messages | map(attribute='role') }}" + NO_TOOLS,
    "forgets_reasoning": NO_TOOLS + "{{ '<think>\n' if add_generation_prompt and enable_thinking }}",
}


@pytest.fixture(scope="session")
def corpus():
    return ["Who wrote the novel 1984?", "George Orwell wrote it.\n\nSearch for the query.", "Łódź is a city."] * 3


@pytest.fixture(scope="session")
def scratch_folder(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    train_tokenizer(corpus, folder, vocab_size=400)
    return folder


@pytest.fixture(scope="session")
def load_tokenizer(request, scratch_folder, tmp_path_factory):
    def qwen(template_from):
        source, folder = request.getfixturevalue("real_data") / "qwen", tmp_path_factory.mktemp("qwen")
        for name in ("vocab.json", "merges.txt"):
            (folder / name).write_bytes(gzip.decompress((source / "Qwen3-4B" / f"{name}.gz").read_bytes()))
        config = json.loads((source / "Qwen3-4B" / "tokenizer_config.json").read_text())
        template = json.loads((source / template_from / "tokenizer_config.json").read_text())["chat_template"]
        (folder / "tokenizer_config.json").write_text(json.dumps({**config, "chat_template": template}))
        return AutoTokenizer.from_pretrained(folder)

    @functools.cache
    def load(name):
        if name.startswith("Qwen"):
            return qwen(name)
        if name.startswith("SmolLM2"):
            return AutoTokenizer.from_pretrained(f"HuggingFaceTB/{name}")
        tokenizer = AutoTokenizer.from_pretrained(scratch_folder)
        if name != "scratch":
            tokenizer.chat_template = SMALL_TEMPLATES[name]
        return tokenizer

    return load


@pytest.fixture
def tokenizer(request, load_tokenizer):
    """The tokenizer that the test names through indirect parametrization."""
    return load_tokenizer(request.param)
