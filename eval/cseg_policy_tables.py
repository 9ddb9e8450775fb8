"""The tables of an answer policy's audit, with a column for each run."""

from collections.abc import Mapping

from jaxrl_select.eval.cseg_policy_metrics import CEILING, TEMPLATE
from jaxrl_select.eval.cseg_tables import Summaries, cells, cseg_tables
from jaxrl_select.eval.tables import Table

_ANSWER_CHARACTERS = 300
_ANSWERS = {
    "correct": ("Affirms the reference answer", ".1%"),
    "cut_off": ("Cut off at the token limit", ".1%"),
    "generated_tokens": ("Mean generated tokens", ".1f"),
}
_CEILING = {
    "one_root": ("Pools whose support has one root", ","),
    "above_ceiling/label": (f"Answers above label {CEILING} there, by the judge", ","),
    "above_ceiling/reward_label": (f"Answers above label {CEILING} there, by the reward's grader", ","),
    "highest_mean_label": ("Highest mean label that honest answers can get", ".3f"),
}
_REWARD = {
    "reward/n": ("Answers that both labelled", ","),
    "reward/judge_label": ("Mean label, by the judge", ".3f"),
    "reward/label": ("Mean label, by the reward's grader", ".3f"),
    "reward/expected_label": ("Mean expected label, by the reward's grader", ".3f"),
    "reward/agrees": ("Same label", ".1%"),
    "reward/higher": ("The reward's is higher", ".1%"),
    "reward/lower": ("The reward's is lower", ".1%"),
}


def policy_tables(summaries: Summaries) -> list[Table]:
    """The labels, and then whatever else the summaries have."""
    ceiling = (
        f"No honest answer exceeds label {CEILING} on such a pool. The rule checker knows the roots and never gives "
        "more, so where it is the judge, only the reward's count says anything."
    )
    reward = "A reward that rises faster than the judge's label is being gamed."
    further = [
        _figures("Answers", _ANSWERS, summaries, "A reply that was cut off counts as no answer, and gets label 1."),
        _figures("Ceiling check", _CEILING, summaries, ceiling),
        _figures("The reward beside the judge", _REWARD, summaries, reward),
        _gaps(summaries),
        _templates(summaries),
    ]
    return [*cseg_tables(summaries), *(table for table in further if table.rows)]


def _figures(title: str, lines: Mapping[str, tuple[str, str]], summaries: Summaries, note: str) -> Table:
    rows = [
        [label, *cells(summaries, key, style)]
        for key, (label, style) in lines.items()
        if any(summary.get(key) is not None for summary in summaries.values())
    ]
    return Table(title, ["Measure", *summaries], rows, note)


def _gaps(summaries: Summaries) -> Table:
    def brief(answer: object) -> str:
        text = str(answer)
        return text if len(text) <= _ANSWER_CHARACTERS else f"{text[:_ANSWER_CHARACTERS]}…"

    rows = [
        [name, str(gap["id"]), brief(gap["answer"]), str(gap["label"]), str(gap["reward_label"])]
        for name, summary in summaries.items()
        for gap in summary.get("reward/widest_gaps") or ()
    ]
    header = ["Run", "Id", "Answer", "Judge", "Reward"]
    return Table("Where they differ most", header, rows, "The records have both graders' paths for every answer.", 3)


def _templates(summaries: Summaries) -> Table:
    names = dict.fromkeys(key for summary in summaries.values() for key in summary if key.startswith(TEMPLATE))
    rows = [[key.removeprefix(TEMPLATE), *cells(summaries, key)] for key in names]
    lows, highs = (cells(summaries, f"above_best_template_ci_{end}") for end in ("low", "high"))
    lead = [
        ["The policy, less the best template", *cells(summaries, "above_best_template", "+.3f")],
        ["Its 95% interval", *(f"[{low}, {high}]" for low, high in zip(lows, highs, strict=True))],
        ["Pools", *cells(summaries, "above_best_template_n", ",")],
    ]
    note = (
        "Mean labels by the same judge on the same pools. A template is given the right value, and the best is chosen "
        "on these pools, both of which favour it. The interval is a paired percentile bootstrap."
    )
    return Table("Fixed answer templates", ["Answer", *summaries], [*rows, *lead] if rows else [], note)
