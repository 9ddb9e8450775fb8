import json
import os
import subprocess
import sys

import pytest


class Command:
    """`jaxrl-select` in a process of its own, on one device, with the hub switched off."""

    def __init__(self, cache):
        self.env = {**os.environ, "JAX_NUM_CPU_DEVICES": "1", "HF_HUB_OFFLINE": "1"}
        self.env |= {"JAX_COMPILATION_CACHE_DIR": str(cache), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}

    def start(self, *args, **env):
        words = [sys.executable, "-m", "jaxrl_select", *map(str, args)]
        return subprocess.Popen(words, env=self.env | env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def __call__(self, *args, **env):
        process = self.start(*args, **env)
        out, err = process.communicate()
        assert process.returncode == 0, err
        return out, err


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def smoke(command, tmp_path_factory):
    """A finished run. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("smoke")
    out, err = command("run", "--config", "smoke", "--workdir", folder)
    assert out.splitlines()[-1] == f"Report: {folder / 'report.html'}"
    assert all(line.startswith(("warm_start", "train", "eval/")) for line in err.splitlines()), err
    return folder


@pytest.fixture(scope="session")
def read():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()]
