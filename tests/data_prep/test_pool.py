from random import Random

import pytest

from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.pool import Pool
from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Example

PLAIN, REJECTION = Plan("b", None), Plan("b", None, full_reject=True)


def pool(*answers):
    questions = [Question(str(n), "s", "bridge", f"Q{n}?", (answer,), ()) for n, answer in enumerate(answers)]
    return Pool((("s", question) for question in questions), Random(0))


class Writer:
    def __init__(self, fails=lambda question, plan: False):
        self.fails, self.rounds = fails, []

    def write(self, orders):
        self.rounds.append(len(orders))
        return [Unusable("poor") if self.fails(*order) else self.example(*order) for order in orders]

    def example(self, question, plan):
        expected = "full_reject" if plan.full_reject else "selective_accept"
        return Example(id=question.id, question=question.text, context="c", answers=question.answers, expected=expected)


def test_plans_are_ordered_in_rounds_and_every_row_is_accounted_for():
    rows, writer = pool(*["good", "bad"] * 100), Writer(lambda question, _: question.answer == "bad")
    assert len({example.id for example in rows.fill([PLAIN] * 60, writer)}) == 60
    assert writer.rounds[0] == 60 and len(writer.rounds) < 15
    assert 60 + rows.skipped()["poor"] + rows.left() == 200


def test_a_rejection_goes_to_a_question_that_cannot_be_guessed():
    examples = pool("Lyon", *["yes"] * 9).fill([PLAIN, REJECTION], Writer())
    assert [example.answers for example in examples if example.expected == "full_reject"] == [["Lyon"]]


def test_a_question_that_fails_without_its_evidence_is_tried_with_it():
    rows, writer = pool("good", *["shows"] * 9), Writer(lambda q, plan: plan.full_reject and q.answer == "shows")
    assert len(rows.fill([REJECTION, *[PLAIN] * 9], writer)) == 10
    assert not rows.skipped()


def test_a_costly_writer_that_only_fails_does_not_spend_the_pool():
    writer = Writer(lambda *_: True)
    with pytest.raises(UserError, match=r"failed on 8 questions in a row \(poor: 8\)"):
        pool(*["Lyon"] * 100).fill([PLAIN] * 50, writer, patience=8)
    assert writer.rounds == [8]
