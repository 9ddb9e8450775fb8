import os
import shutil
from pathlib import Path

import pytest

# Set before JAX starts: sharding tests need several devices, and all others use the first.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
# Commands that tests call in this process then leave JAX's compilation cache off.
os.environ["JAX_COMPILATION_CACHE_DIR"] = ""


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("JAXRL_SELECT_TEST_DATA")
    if not folder:
        pytest.skip("JAXRL_SELECT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The URL of an OpenAI-compatible server that this project did not write."""
    from real_server import serving

    if not (program := shutil.which("llama-server")):
        pytest.skip("llama.cpp's llama-server is not on PATH")
    with serving(program, tmp_path_factory.mktemp("llama")) as url:
        yield url
