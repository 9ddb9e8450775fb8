"""Result tables as plain text cells, and their Markdown and LaTeX forms. Each form does its own escaping."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "→": r"$\to$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # At the start of a row, these would be read as options of the last \\.
)
_LATEX_ROWS = 36  # A float cannot break, so a longer table would run off its page.


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns are labels, and the rest are figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str
    text_columns: int = 1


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
    """`table` environments that need no package. One that is too wide sticks out into both margins alike."""

    def escape(text: str) -> str:
        return printable(text).translate(_LATEX)

    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.header, *table.rows))
    lines = []
    for start in range(0, max(len(rows), 1), _LATEX_ROWS):
        body = [r"\hline", header, r"\hline", *rows[start : start + _LATEX_ROWS], r"\hline"]
        tabular = [rf"\makebox[\linewidth]{{\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}}"]
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.note}"
        lines += [r"\begin{table}", r"\small", *tabular, rf"\caption{{{escape(caption)}}}", r"\end{table}", ""]
    return "\n".join(lines)
