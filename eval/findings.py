"""What paired tests do and do not show, in words."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from jaxrl_select.eval.benchmarks import Benchmark, of_summary
from jaxrl_select.eval.measures import Measure

Comparison = Mapping[str, Any]
Test = Mapping[str, Any]


class Finding(NamedTuple):
    """The verdict is about a test's right side, and rests on the corrected p-value."""

    verdict: Literal["better", "worse", "different", "inconclusive", "not tested"]
    sentence: str


def benchmark_of(comparison: Comparison) -> Benchmark:
    benchmark = of_summary(comparison.get("benchmark"), comparison["runs"][0])
    return benchmark.with_columns(comparison.get("own_columns", {}))


def tested(comparison: Comparison) -> list[Test]:
    return [test for test in comparison["comparisons"] if test["p"] is not None]


def amount(test: Test, measure: Measure, value: float, sign: str = "") -> str:
    """A figure in a test's units, with digits enough to show a change of one example."""
    if measure.scale == 1:
        return format(value, sign + measure.style)
    return format(value, sign + (".3f" if test["n"] > 2000 else ".2f"))


def finding(test: Test, measure: Measure, alpha: float) -> Finding:
    """Reads one row of `comparison.json`."""
    delta, sides = test["delta"], f"from {test['left']} to {test['right']}"
    size = amount(test, measure, abs(delta)) + (" points" if measure.scale == 100 else "")
    moved = f"{'rose' if delta > 0 else 'fell'} by {size}" if delta else "did not change"
    change = f"{measure.label} {moved} {sides}."
    if test["p"] is None:
        return Finding("not tested", f"{change} It is outside the tested family.")
    if not delta:
        return Finding("inconclusive", change)
    if test["p_holm"] < alpha:
        sentence = f"{change} The difference survives correction."
        if measure.better is None:
            return Finding("different", sentence)
        return Finding("better" if (delta > 0) == (measure.better == "higher") else "worse", sentence)
    if test["p"] < alpha:
        return Finding("inconclusive", f"{change} That is significant alone, but does not survive correction.")
    return Finding("inconclusive", f"{change} That could be chance: it is not significant even before correction.")


def findings(comparison: Comparison) -> list[Finding]:
    measures = benchmark_of(comparison).measures
    return [finding(test, measures[test["outcome"]], comparison["alpha"]) for test in comparison["comparisons"]]


def conclusion(comparison: Comparison) -> str:
    tests = tested(comparison)
    survivors = sum(test["p_holm"] < comparison["alpha"] for test in tests)
    if len(tests) == 1:
        return f"The difference is {'' if survivors else 'not '}significant, and as the only test needs no correction."
    count = {0: "None", len(tests): "Each"}.get(survivors, survivors)
    verb = "survives" if count in ("None", "Each", 1) else "survive"
    return f"{count} of the {len(tests)} tested differences {verb} correction for multiple tests."


def family_statement(comparison: Comparison) -> str:
    tests, measures = tested(comparison), benchmark_of(comparison).measures
    labels = dict.fromkeys(measures[test["outcome"]].label for test in tests)
    pairs = len({(test["left"], test["right"]) for test in tests})
    return (
        f"Family: {', '.join(labels)}, for {counted(pairs, 'pair')} ({counted(len(tests), 'test')}). "
        f"A difference survives if its Holm p is under {comparison['alpha']}."
    )


def cautions(comparison: Comparison) -> list[str]:
    """What a reader must know before believing the tests."""
    said = []
    if unequal := comparison["unequal_conditions"]:
        said.append(f"These runs were evaluated with different {', '.join(unequal)}, which may explain any change.")
    if most := max(test.get("left_out", 0) for test in comparison["comparisons"]):
        said.append(f"A test leaves out the examples that either side left ungraded: up to {most:,} here.")
    return said


def scope(comparison: Comparison) -> str:
    if comparison.get("seeds"):
        return "A method's tests cover its training seeds as well as the examples; a single run counts as one model."
    return "The tests cover the choice of examples, not the variation between training seeds."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
