import re
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_examples_on_the_api_page_run():
    examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/api.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["grads"].keys() == names["model"].params.keys()
