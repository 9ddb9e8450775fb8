"""Results as one HTML page with no script and nothing to fetch, and their tables as Markdown and LaTeX."""

from jaxrl_select.eval.report.pages import COMPARISON, write_comparison_report, write_report

__all__ = ["COMPARISON", "write_comparison_report", "write_report"]
