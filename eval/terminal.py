"""Results on standard output. Cells go in as `Text`, so that nothing in them is read as markup."""

from collections.abc import Mapping
from typing import Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from jaxrl_select.eval.findings import finding
from jaxrl_select.eval.tables import Table, comparison_tables, printable, summary_tables

_STYLES = {"better": "green", "worse": "red", "inconclusive": ""}


def print_summary(summary: Mapping[str, Any]) -> None:
    """Shows what `evaluate` or `score` returned."""
    console = Console()
    for table in summary_tables({"Value": summary}, summary.get("matcher")):
        _print_table(console, table)


def print_comparison(comparison: Mapping[str, Any]) -> None:
    """Shows what `compare` returned, ending with what it means."""
    console = Console()
    differences, *results = comparison_tables(comparison)
    for table in (*results, differences):
        _print_table(console, table)
    for test in comparison["comparisons"]:
        verdict, sentence = finding(test, comparison["alpha"])
        console.print(_text(sentence, _STYLES[verdict]))


def _print_table(console: Console, table: Table) -> None:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(table.header):
        # Labels wrap in a narrow terminal; a figure is never cut short.
        if index < table.text_columns:
            grid.add_column(_text(heading), overflow="fold")
        else:
            width = max(len(row[index]) for row in table.rows)
            grid.add_column(_text(heading), justify="right", overflow="fold", min_width=width)
    for row in table.rows:
        grid.add_row(*map(_text, row))
    for part in (_text(table.title, "bold"), grid, _text(table.note, "dim"), ""):
        console.print(part)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
