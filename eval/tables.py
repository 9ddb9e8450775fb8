"""Result tables as plain text cells, and their Markdown and LaTeX forms. Each form does its own escaping."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jaxrl_select.eval.measures import BY_KIND, MEASURES, QUESTION_KINDS

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "→": r"$\to$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # At the start of a row, these would be read as options of the last \\.
)
_ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns are labels, and the rest are figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str
    text_columns: int = 1


def comparison_tables(comparison: Mapping[str, Any]) -> list[Table]:
    summaries = {run["name"]: run for run in comparison["runs"]}
    differences = _differences(comparison)
    if unequal := comparison["unequal_conditions"]:
        warning = f"These runs were evaluated with different {', '.join(unequal)}, which may explain any change. "
        differences = replace(differences, note=warning + differences.note)
    return [differences, *summary_tables(summaries, comparison.get("matcher"))]


def summary_tables(summaries: Mapping[str, Mapping[str, Any]], matcher: str | None) -> list[Table]:
    """Every measure, and then the main ones by kind of question, with a column for each named summary."""
    first = next(iter(summaries.values()))

    def cells(key: str, measure: str) -> list[str]:
        values = [summary.get(key) for summary in summaries.values()]
        return ["n/a" if value is None else format(value, MEASURES[measure].style) for value in values]

    overall = [
        [measure.label + _ARROWS[measure.better], *cells(name, name)]
        for name, measure in MEASURES.items()
        if any(name in summary for summary in summaries.values())
    ]
    injected = f", {first['injection_n']:,} of them with an injection" if "injection_n" in first else ""
    note = f"{first['n']:,} examples{injected}. Arrows point the better way.{_matched_by(matcher)}"
    tables = [Table("Results", ["Measure", *summaries], overall, note)]
    by_kind = [
        [label, MEASURES[name].label, f"{first[f'{kind}_n']:,}", *cells(f"{kind}_{name}", name)]
        for kind, label in QUESTION_KINDS.items()
        for name in BY_KIND
        if f"{kind}_{name}" in first
    ]
    if by_kind:
        note = "Phrase matching accepts a reply that names both candidates of a comparison and picks the wrong one."
        tables.append(Table("By kind of question", ["Kind", "Measure", "n", *summaries], by_kind, note, 2))
    return tables


def _differences(comparison: Mapping[str, Any]) -> Table:
    tests, bootstrap = comparison["comparisons"], comparison["bootstrap"]
    rows = [
        [
            f"{test['left']} → {test['right']}",
            MEASURES[test["outcome"]].label,
            f"{test['n']:,}",
            f"{test['delta']:+.2f}",
            f"[{test['ci_low']:.2f}, {test['ci_high']:.2f}]",
            *("<0.001" if p < 0.001 else f"{p:.3f}" for p in (test["p"], test["p_holm"])),
        ]
        for test in tests
    ]
    header = ["Pair", "Outcome", "n", "Change", f"{bootstrap['confidence']:.0%} CI", "p", "Holm p"]
    note = (
        f"Changes are in percentage points, right minus left. Intervals are paired percentile bootstraps "
        f"({bootstrap['resamples']:,} resamples), uncorrected. p is the exact two-sided McNemar test, and Holm p "
        f"corrects it over all rows of this table.{_matched_by(comparison.get('matcher'))}"
    )
    return Table("Paired differences", header, rows, note, 2)


def _matched_by(matcher: str | None) -> str:
    return f" Matcher: {matcher}." if matcher else ""


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def to_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)

    rule = [":--" if column < table.text_columns else "--:" for column in range(len(table.header))]
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([f"## {escape(table.title)}", "", *lines, "", escape(table.note), ""])


def to_latex(table: Table) -> str:
    """A `table` environment that needs no package."""

    def escape(text: str) -> str:
        return printable(text).translate(_LATEX)

    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.header, *table.rows))
    tabular = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    caption = rf"\caption{{{escape(table.title)}. {escape(table.note)}}}"
    return "\n".join([r"\begin{table}", r"\centering", *tabular, caption, r"\end{table}", ""])
