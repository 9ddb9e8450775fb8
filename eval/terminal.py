"""Results on standard output. Cells go in as `Text`, so that nothing in them is read as markup."""

from collections.abc import Iterable, Sequence

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from jaxrl_select.eval.benchmarks import of_summary
from jaxrl_select.eval.comparison_tables import comparison_tables
from jaxrl_select.eval.findings import Comparison, cautions, conclusion, findings
from jaxrl_select.eval.measures import Summary
from jaxrl_select.eval.summary_tables import setting_of, summary_tables, with_setting
from jaxrl_select.eval.tables import Table, printable

_STYLES = {"better": "green", "worse": "red"}
_MOST_ROWS = 40  # Of a table of details. A longer one would push the results off the screen.
_LONGEST_WORD = 16  # That a narrow column keeps whole.


def print_tables(tables: Iterable[Table]) -> None:
    console = Console()
    for table in tables:
        _print_table(console, table)


def print_summary(summary: Summary) -> None:
    """Shows what `evaluate` or `score` returned."""
    benchmark = of_summary(summary.get("benchmark"), summary)
    _print_details(with_setting(summary_tables(benchmark, {"Value": summary}), setting_of(benchmark, summary)))


def print_comparison(comparison: Comparison) -> None:
    """Shows what `compare` returned, ending with what it means."""
    overviews, tests, details = comparison_tables(comparison)
    _print_details(details)
    print_tables([*overviews, *tests])
    console = Console()
    for verdict, sentence in findings(comparison):
        console.print(_text(sentence, _STYLES.get(verdict, "")))
    for caution in cautions(comparison):
        console.print(_text(caution, "yellow"))
    console.print(_text(conclusion(comparison), "bold"))


def _print_details(tables: Sequence[Table]) -> None:
    print_tables(table for table in tables if len(table.rows) <= _MOST_ROWS)
    for table in tables:
        if len(table.rows) > _MOST_ROWS:
            Console().print(_text(f"{table.title}: {len(table.rows)} rows, which are in the report.", "dim"), "")


def _print_table(console: Console, table: Table) -> None:
    """Labels and headings wrap in a narrow terminal. A figure is never cut: rather, the table runs over the edge."""
    columns = [[printable(text) for text in column] for column in zip(table.header, *table.rows, strict=True)]
    widths = [_least_width(column, is_figure=index >= table.text_columns) for index, column in enumerate(columns)]
    gap = 2 if _span(widths, 2) <= console.width else 1
    for index, column in sorted(enumerate(columns), key=lambda each: max(map(cell_len, each[1])) - widths[each[0]]):
        spare = max(console.width - _span(widths, gap), 0)
        widths[index] = min(max(map(cell_len, column)), widths[index] + spare)
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0))
    for index, (heading, width) in enumerate(zip(table.header, widths, strict=True)):
        is_label = index < table.text_columns
        grid.add_column(_text(heading), justify="left" if is_label else "right", overflow="fold", width=width or 1)
    for row in table.rows:
        grid.add_row(*map(_text, row))
    console.print(_text(table.title, "bold"))
    Console(width=max(console.width, _span(widths, gap) + len(widths))).print(grid)
    console.print(_text(table.note, "dim"), end="\n\n")


def _least_width(column: Sequence[str], *, is_figure: bool) -> int:
    longest_word = max((cell_len(word) for text in column for word in text.split()), default=0)
    return max([min(longest_word, _LONGEST_WORD), *(map(cell_len, column[1:]) if is_figure else ())])


def _span(widths: Sequence[int], gap: int) -> int:
    return sum(widths) + gap * (len(widths) - 1)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
