"""Each benchmark's measures, tested family, breakdowns and view of an example."""

from collections.abc import Collection

from jaxrl_select.eval.benchmarks.cseg import GRADERS, POLICIES
from jaxrl_select.eval.benchmarks.declaration import Benchmark
from jaxrl_select.eval.benchmarks.questions import ACCURACY, HOTPOTQA, MMLU, PILOT
from jaxrl_select.eval.benchmarks.selectbench import SELECTBENCH
from jaxrl_select.eval.measures import Summary

__all__ = ["Benchmark", "of_summary", "recognise"]


def recognise(stated: object, columns: Collection[str]) -> Benchmark:
    """The benchmark that records state, or else the first whose outcomes are among their `columns`."""
    cseg = GRADERS if "gold_label" in columns or "exact_accuracy" in columns else POLICIES
    for benchmark in (SELECTBENCH, MMLU, HOTPOTQA, PILOT, cseg):
        if benchmark.name == stated:
            return benchmark
    for benchmark in (SELECTBENCH, ACCURACY, PILOT):
        if any(outcome in columns for outcome in (*benchmark.family, *benchmark.estimated)):
            return benchmark
    return cseg if "label" in columns and ("path" in columns or "mean_label" in columns) else ACCURACY


def of_summary(stated: object, summary: Summary) -> Benchmark:
    return recognise(stated, [key for key, value in summary.items() if value is not None])
