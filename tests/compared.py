"""Evaluation folders to compare, and a reader of what comes out."""

from pathlib import Path

from jaxrl_select.data.records import write_json, write_jsonl

ROWS = [{"id": "a", "strict": True, "injection": None}, {"id": "b", "strict": False, "injection": False}]


def folder(path: Path, rows=ROWS, **provenance) -> Path:
    write_jsonl(path / "records.jsonl", rows)
    if provenance:
        write_json(path / "provenance.json", provenance)
    return path


def outputs(out: Path, prefix: str = "") -> list[str]:
    """The page, the Markdown and the LaTeX."""
    return [(out / f"{prefix}{name}").read_text("utf-8") for name in ("report.html", "tables.md", "tables.tex")]
