"""Loading a checkpoint's tokenizer."""

from pathlib import Path
from typing import Any

from jaxrl_select.errors import UserError


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer  # slow to import

    # Given only a config, transformers would make an empty tokenizer of the model's family.
    if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        raise UserError(f"{folder} has no tokenizer.json, vocab.json or tokenizer.model")
    try:
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # the tokenizers library raises plain Exception
        raise UserError(f"the tokenizer in {folder} does not load: {' '.join(str(error).split())}") from error
