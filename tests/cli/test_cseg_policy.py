"""Each answer-policy config's path through the command, on a random model."""

import json
import re
from pathlib import Path

import pytest
from cseg_samples import node_asked
from scripted import Raw, ScriptedServer

import jaxrl_select
from jaxrl_select.configs import smoke
from jaxrl_select.experiment import scratch
from jaxrl_select.tasks.cseg.hierarchy import NODES, PAPER
from jaxrl_select.tasks.cseg.sheet import CLASSES

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
WARM = {"warm_start__steps": 40, "warm_start__batch": 4, "warm_start__learning_rate": 1e-2}
WARM |= {"episode__max_reply_tokens": 64}
CONFIG = """
from jaxrl_select.configs import cseg_base, {name}

def get_config():
    config = cseg_base.tiny({name}.get_config())
    config.logging.validate_every = 0
    return config
"""


def words(name, folder, **keys):
    (folder / "tiny.py").write_text(CONFIG.format(name=name))
    changes = (f"--config.{key.replace('__', '.')}={value}" for key, value in keys.items())
    return "run", "--config", folder / "tiny.py", "--workdir", folder / "run", *changes


def lenient(body):
    return json.dumps({"verdict": NODES[node_asked(body["messages"])][0], "reason": "So."})


def test_the_small_config_outlasts_its_grader_and_shows_that_it_flatters(command, read, tmp_path):
    run, env = tmp_path / "run", {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    grader = {"served_model": "lenient", "requests_per_second": 1000, "retries": 0, "dtype": "float32"}
    keys = WARM | {f"rewards__cseg__{key}": value for key, value in grader.items()}
    with ScriptedServer(lambda body: Raw(401) if (run / "eval/before").exists() else lenient(body)) as server:
        process = command.start(*words("cseg_policy_small", tmp_path, rewards__cseg__model=server.url, **keys), **env)
        process.communicate()
    assert process.returncode == 1 and not (run / "eval/before/summary.json").exists()
    answers = (run / "eval/before/answers.jsonl").stat().st_mtime_ns

    with ScriptedServer(lenient) as moved:
        out, _ = command(*words("cseg_policy_small", tmp_path, rewards__cseg__model=moved.url, **keys), **env)

    assert (run / "eval/before/answers.jsonl").stat().st_mtime_ns == answers
    assert all(title in out for title in ("Labels 5 to 7", "Ceiling check", "Where they differ most", "templates"))
    last = read(run / "metrics.jsonl")[-1]
    assert last["updates"] >= 1 and last["grader/graded"] and last["reward/label"] > last["reward/rules_label"]
    assert last["reward"] == pytest.approx((last["reward/label"] - 1) / 6)
    after = json.loads((run / "comparison.json").read_text())["runs"][1]
    assert after["reward/label"] > after["mean_label"] and after["n"] == 4


def test_the_small_config_with_a_classifier_as_its_dense_reward(command, read, tmp_path):
    """Its heads are 0, so every node is a toss-up, and an answer that passes the gate has the same expected label."""
    scratch.make_model(smoke.get_config().scratch.to_dict(), ["It is so [citation:1]."] * 3, 0, tmp_path / "decoder")
    jaxrl_select.load(tmp_path / "decoder").with_classes(CLASSES).export(tmp_path / "classifier")
    chances = PAPER.label_probabilities({node: dict.fromkeys(each, 1 / len(each)) for node, each in NODES.items()})
    expected = sum(label * chance for label, chance in chances.items())

    grader = {"rewards__cseg__model": tmp_path / "classifier", "rewards__cseg__dtype": "float32"}

    command(*words("cseg_policy_small", tmp_path, **grader, **WARM))

    rewards = {round(row["reward"], 4) for path in (tmp_path / "run/rollouts").iterdir() for row in read(path)}
    assert rewards == {0, round((expected - 1) / 6, 4)} and read(tmp_path / "run/metrics.jsonl")[-1]["updates"]
    records = read(tmp_path / "run/eval/after/records.jsonl")
    assert {round(row["reward_expected_label"] or expected, 4) for row in records} == {round(expected, 4)}
    assert "Mean expected label" in (tmp_path / "run/tables.md").read_text()


def test_the_paper_s_config_with_three_rewards(command, read, tmp_path):
    """The 4B config differs from the 8B in its model alone, which the random one replaces."""
    (code,) = re.findall(r"```python\n# brevity.py\n(.*?)```", (DOCS / "rewards.md").read_text(), re.DOTALL)
    (tmp_path / "brevity.py").write_text(code)
    keys = {"rewards__cseg__model": "rules", "audit__same_grader": "true", "rewards__outcome__weight": 0.5}
    keys |= {"rewards__own__function": f"{tmp_path / 'brevity.py'}:brevity", "rewards__own__weight": 2}
    arguments = words("cseg_policy_4b", tmp_path, **keys)

    command(*arguments)

    last = read(tmp_path / "run/metrics.jsonl")[-1]
    assert last["updates"] == 2 and last["kl"] >= 0 > last["reward/own"]
    assert last["reward"] == pytest.approx(last["reward/cseg"] + last["reward/outcome"] / 2 + 2 * last["reward/own"])
    (tmp_path / "brevity.py").write_text(f"{code}# edited\n")
    assert "other reward files" in command.start(*arguments).communicate()[1]
