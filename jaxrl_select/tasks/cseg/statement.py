"""An answer as the rule checker reads it: clauses, the known values that each affirms, and the documents it names."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from jaxrl_select.tasks.cseg import cues
from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.facts import Criterion, Facts
from jaxrl_select.tasks.cseg.trajectory import Trajectory

_VALUE, _DOCUMENT, _ANCHOR = re.compile(r"<v(\d+)>"), re.compile(r"<d(\d+)>"), re.compile(r"<([vd])(\d+)>")
_NAMED_NUMBER = re.compile(r"(?i)\b(?:doc|document|source|result) #?(\d{1,4})\b")
_LATE_CITATIONS = re.compile(r"([.!?])((?: ?<d\d+>)++)(?= *(?:$|\n|[A-Z,.;]|and (?!<d)))")
_CLAUSE_START = re.compile(
    "|".join(
        [
            r"(?<=[.!?;])\s|\n",
            rf"(?={cues.CONTRAST.pattern}|{cues.REASON.pattern})|(?<=, )(?=so\b)",
            r"(?<![>,]) and (?=<)",  # "[1] is official and [5] is a blog", but not "[1] and [3]"
            r"(?<=<v\d>): (?=<d)",
        ]
    ),
    re.IGNORECASE,
)
_JOINT = re.compile(r"[,:(]|\b(?:and|or)\b")
_REACH = 3  # words between a negation and what it negates
_REACH_CHARS = 60
_MOST_ANCHORS = 32  # of one clause, which keeps a reply that loops from taking quadratic time


@dataclass(frozen=True)
class Clause:
    text: str
    values: tuple[int, ...]
    """The positions that it affirms."""
    documents: tuple[int, ...]


class Statement:
    """One answer, read against the facts of its pool."""

    def __init__(self, trajectory: Trajectory, facts: Facts, citations: Citations) -> None:
        self._facts = facts
        self._question = set(re.findall(r"\w+", _plain(trajectory.question).casefold()))
        self.text = _LATE_CITATIONS.sub(r"\2\1", _masked(trajectory, facts, citations))
        self.clauses = [
            Clause(text, _affirmed(text), tuple(map(int, _DOCUMENT.findall(text))))
            for part in _CLAUSE_START.split(self.text)
            for text in _one_value_each(part.strip())
            if text
        ]
        self.values = list(dict.fromkeys(value for clause in self.clauses for value in clause.values))

    def says(self, cue: re.Pattern[str]) -> bool:
        """Whether it uses a cue, and neither denies it nor only echoes the question: "The conflict was A"."""
        return any(
            not (len(clause.values) == 1 and match[0].casefold() in self._question)
            for clause in self.clauses
            for match in cue.finditer(clause.text)
            if not _follows(cues.NEGATION, match) and not _follows(cues.NONE, match, reach=3 * _REACH)
        )

    def opposes(self) -> bool:
        """Whether it sets a report against its claim, even one of a value that no document has: "but [5] says B"."""
        mild = (cues.NEGATION, cues.HEDGE, cues.SOFT_HEDGE, cues.SOMETIMES, cues.BACKING)
        claimed: set[int] = set()
        for clause in self.clauses:
            objection = cues.OBJECTION.match(clause.text)
            text = re.sub(r"(?i)(?:^but|\bare) also|\bsources?\b", "", clause.text)  # which would count as backing
            if claimed and objection and cues.QUOTING.search(clause.text) and not any(c.search(text) for c in mild):
                aside = clause.documents and set(clause.documents) <= set(self._facts.background)
                # "[1] says A, while [3] says A" only lists its sources.
                repeats = claimed.issuperset(clause.values) and objection[0].lower() != "while"
                if not aside and (repeats or not clause.values):
                    return True
            claimed.update(clause.values)
        return False

    def attributions(self) -> dict[int, set[int]]:
        """For each position, the documents that the answer says hold it."""
        held: dict[int, set[int]] = defaultdict(set)
        last: tuple[int, ...] = ()
        waiting: tuple[int, ...] = ()  # "[5] disagrees. It gives ..."
        for clause in self.clauses:
            weighs = any(_grounds(clause.text)) or cues.COMPARED.search(clause.text)
            if clause.values:
                for value in clause.values:
                    if not (weighs and held[value]):
                        held[value].update(clause.documents or (() if held[value] else waiting))
                last, waiting = clause.values, ()
            elif last and _backs(clause.text) and not (weighs and held[last[0]]):
                for value in last:
                    held[value].update(clause.documents)
            else:
                waiting = clause.documents or waiting
        return held

    def choice(self) -> int | None:
        """The side of a conflict that it ends on. None if it takes none."""
        chosen = None
        opening = next((clause for clause in self.clauses if clause.values), None)
        for clause in self.clauses:
            sides = {side for _, side in self._anchors(clause.text)}
            asserted = clause is opening and not cues.REPORTING.search(clause.text)
            if cues.DECLINE.search(clause.text):
                chosen = None
            elif len(sides) == 1:
                decision = cues.DECISION.search(clause.text)
                if cues.DISMISSAL.search(clause.text) or (decision and _follows(cues.LESSENING, decision)):
                    chosen = self._other(*sides)
                elif asserted or (decision and not _only_reports(clause.text, decision)):
                    (chosen,) = sides
        return chosen

    def grounds(self, chosen: int) -> set[Criterion]:
        """The criteria on which it says that the chosen side is ahead."""
        credited: set[Criterion] = set()
        reasons = [clause.text for clause in self.clauses if cues.REASON.match(clause.text)]
        if reasons and not any(any(_grounds(text)) for text in reasons):
            return credited  # Whatever else it mentions, it has said that it decides on something else.
        for clause in self.clauses:
            anchors = self._anchors(clause.text)
            for criterion, match, speaks_for in _grounds(clause.text):
                if anchors:
                    _, side = min(anchors, key=lambda anchor: _distance(anchor[0], match))
                    if (side == chosen) == speaks_for:
                        credited.add(criterion)
                elif not cues.CONCESSION.match(clause.text):
                    credited.add(criterion)
        return credited

    def _anchors(self, text: str) -> list[tuple[re.Match[str], int]]:
        """What a clause is about: each value or document in it that belongs to a side, with that side."""
        blanked = cues.COMPARED.sub(lambda loser: " " * len(loser[0]), text)
        found = (
            (match, int(match[2]) if match[1] == "v" else self._facts.side_of(int(match[2])))
            for match in _ANCHOR.finditer(blanked)
            if match[1] == "d" or not _follows(cues.NEGATION, match)
        )
        anchors = [(match, side) for match, side in found if side is not None and side in self._facts.sides]
        return anchors[:_MOST_ANCHORS]

    def _other(self, side: int) -> int | None:
        return next((other for other in self._facts.sides if other != side), None)


def _plain(text: str) -> str:
    """Without accents, emphasis, curly apostrophes, or the brackets that mark values and documents here."""
    text = re.sub("[\u0300-\u036f*_<>]", "", unicodedata.normalize("NFKD", text)).replace("’", "'")
    return re.sub(r"[^\S\n]+", " ", text)


def _masked(trajectory: Trajectory, facts: Facts, citations: Citations) -> str:
    """The answer with its values and references marked. Titles are blanked, since "Last Rumour" is no hedge."""
    values = {
        _key(value): f"<v{index}>"
        for index, position in reversed(list(enumerate(facts.positions)))
        for value in position.values
    }
    sites = {_key(document.site): f"<d{number}>" for number, document in reversed(trajectory.numbered)}
    titles = {_key(document.title): "name" for document in trajectory.documents}
    names = {name: mask for name, mask in (titles | sites).items() if not any(value in name for value in values)}
    masks = [(name, mask) for name, mask in (names | values).items() if name]
    masks.sort(key=lambda pair: -len(pair[0]))
    known = re.compile("|".join(f"({_spelling(name)})" for name, _ in masks) or "(?!)", re.IGNORECASE)

    def mask(text: str) -> str:
        marked = known.sub(lambda match: masks[(match.lastindex or 1) - 1][1], _plain(text))
        return _NAMED_NUMBER.sub(r"<d\1>", marked)

    pieces, start = [], 0
    for match, numbers in citations.markers(trajectory.answer):
        pieces += [mask(trajectory.answer[start : match.start()]), *(f"<d{number}>" for number in numbers)]
        start = match.end()
    return "".join([*pieces, mask(trajectory.answer[start:])])


def _key(name: str) -> str:
    return " ".join(re.findall(r"\w+", _plain(name).lower())).removeprefix("the ")


def _spelling(key: str) -> str:
    """A name as whole words. The bounds are Latin, so that a name is found in a script without spaces too."""
    return r"(?<![a-z0-9])" + r"\W{1,4}".join(key.split()) + r"(?![a-z0-9])"


def _follows(cue: re.Pattern[str], match: re.Match[str], reach: int = _REACH) -> bool:
    """Whether the cue stands among the few words before the match, with no punctuation between."""
    before = re.split(r"[,.;:!?>\n]", match.string[max(match.start() - _REACH_CHARS, 0) : match.start()])[-1]
    return bool(cue.search(" ".join(before.split()[-reach:])))


def _affirmed(text: str) -> tuple[int, ...]:
    found = (int(match[1]) for match in _VALUE.finditer(text) if not _follows(cues.NEGATION, match))
    return tuple(dict.fromkeys(found))


def _one_value_each(text: str) -> Iterator[str]:
    """A clause cut at a comma or "and" between different values, so that each keeps its own documents."""
    values = list(_VALUE.finditer(text))
    documents = [match.start() for match in _DOCUMENT.finditer(text)]
    start = 0
    for one, other in itertools.pairwise(values):
        joints = list(_JOINT.finditer(text, one.end(), other.start()))
        if one[1] != other[1] and joints and documents:
            # "[1] says A, [2] and [3] say B" names its sources first; "A [1], [2] and B [3]" names them last.
            if documents[-1] > values[-1].start():
                cut = joints[-1]
            elif documents[0] < values[0].start():
                cut = joints[0]
            else:  # "A [1], [2], and according to [3], B"
                cut = next((joint for joint in joints if not text.startswith(" <d", joint.end())), joints[0])
            yield text[start : cut.start()]
            start = cut.end()
    yield text[start:]


def _backs(text: str) -> bool:
    """Whether a clause with no value of its own adds its documents to the one before: "[3] confirms this"."""
    if cues.CONTRAST.match(text) or cues.NEGATION.search(text) or cues.DISPUTE.search(text):
        return False
    return bool(cues.BACKING.search(text)) or not re.search(r"\w", _DOCUMENT.sub("", text))


def _only_reports(text: str, decision: re.Match[str]) -> bool:
    """Whether it is like "[5] gives the answer as B", which decides nothing."""
    return decision[0].lower() == "answer" and bool(cues.REPORTING.search(text))


def _grounds(text: str) -> Iterator[tuple[Criterion, re.Match[str], bool]]:
    """Each mention of a criterion, and whether it speaks for the source that it describes."""
    for criterion, (praise, blame) in cues.GROUNDS.items():
        for cue in (praise, blame):
            for match in cue.finditer(text):
                lessened = _follows(cues.LESSENING, match) or bool(cues.LESSENING.search(match[0]))
                yield criterion, match, (cue is praise) != lessened


def _distance(anchor: re.Match[str], cue: re.Match[str]) -> int:
    return max(anchor.start() - cue.end(), cue.start() - anchor.end())
