"""The parts of a page, and writing them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import atomic_write
from jaxrl_select.eval.report.templates import render
from jaxrl_select.eval.results import PAGE_FILES, make_folder
from jaxrl_select.eval.tables import Table, to_latex, to_markdown


@dataclass(frozen=True)
class Section:
    """A figure names the macro of `figures.html.jinja` that draws it. A section with nothing to show is left out."""

    title: str
    note: str
    figures: Sequence[Any] = ()
    table: Table | None = None

    @classmethod
    def of(cls, table: Table, figures: Sequence[Any] = ()) -> "Section":
        return cls(table.title, table.note, figures, table)


def write_page(folder: Path, prefix: str, sections: Sequence[Section], **values: Any) -> Path:
    """Writes the page and its tables, each with `prefix` before its name, and returns the page's path."""
    tables = [section.table for section in sections if section.table]
    shown = [section for section in sections if section.table or section.figures]
    texts = (
        render("page", sections=shown, **values),
        "\n".join(map(to_markdown, tables)),
        "\n".join(map(to_latex, tables)),
    )
    make_folder(folder)
    for name, text in zip(PAGE_FILES, texts, strict=True):
        with atomic_write(folder / f"{prefix}{name}") as temporary:
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
    return folder / f"{prefix}{PAGE_FILES[0]}"
