"""Evidence sentences rewritten: with another answer in them, or as if about a page with a similar name."""

import re
from random import Random

from jaxrl_select.data_prep.answer_types import WORKS, is_about, page_sort
from jaxrl_select.data_prep.closed_sets import SET_OF
from jaxrl_select.data_prep.labels import occurs
from jaxrl_select.data_prep.question import Passage, Question, mentions, words
from jaxrl_select.data_prep.world import SURNAMES
from jaxrl_select.data_prep.wrong_answers import bare

_MAX_WORDS = 40
_STEM = 4
PRONOUN = re.compile(r"(?:He|She|It|They|His|Her|Its|The (?:album|band|film|series|song)) ")
_VERB = re.compile(r" (?:is|was|are|were|has|had|\w{3,}(?:ed|s) (?:an?|the|in|as)) ")
_NEXT_CLAUSE = re.compile(r", (?:which|who|where|and (?:it|is|was|has)|but|while|although|best known) |; ")
_PLACE_AFTER = r"(?:(?:, [A-Z][\w.]*(?: [A-Z][\w.]*)*)+(?=[,.;)]| and | on | in |$))?"


def retell(question: Question, wrong: str) -> Passage | None:
    """The evidence sentence that gives the answer, giving `wrong` instead, without its full stop."""
    if question.is_closed:
        return None  # what is said of one candidate is often true of the other too
    name = bare(question.answer)
    # "Vienna, California", "Albany County, Hamburg" and "Native Greek" would each give the swap away.
    group = SET_OF.get(wrong.casefold())
    region = _PLACE_AFTER if group in ("city", "state", "country") else ""
    answer = re.compile(rf"(?<![\w-])(?:[Tt]he )?{re.escape(name)}(?![\w-]|[.,]\d){region}")
    compound = re.compile(rf" [A-Z]\w+,? {re.escape(name)}")

    def swapped(found: re.Match[str]) -> str:
        keeps_article = found[0][:4] in ("the ", "The ") and not name.startswith("The ") and not region
        return found[0][:4] + wrong.removeprefix("The ") if keeps_article else wrong

    # The last hop comes last, and a sentence on the page that the question names may hold the same words by chance.
    for passage in sorted(question.evidence, key=lambda passage: not mentions(question.text, passage.title))[::-1]:
        sentence, swaps = answer.subn(swapped, passage.sentence)
        sentence = _mend(_shorten(sentence, wrong), wrong)
        has_seam = (group and compound.search(passage.sentence)) or _recalls(sentence, name, wrong)
        if swaps and not has_seam and len(sentence.split()) <= _MAX_WORDS:
            return Passage(wrong if _is_answers_page(passage, name) else answer.sub(swapped, passage.title), sentence)
    return None


def of_a_namesake(retold: Passage, question: Question, rng: Random) -> Passage | None:
    """The same sentence about something else of nearly the same name, if the reader is told which one is meant."""
    title = retold.title
    own = [page for page in question.evidence if page.title == title]
    others = [question.text, *(page.sentence for page in question.evidence if page.title != title)]
    if not own or not any(mentions(text, title) for text in others):
        return None
    old, new = _renaming(own, question, rng)
    sentence, swaps = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: new, retold.sentence, count=1)
    namesake = new.join(title.rsplit(old, 1))
    if not (swaps or PRONOUN.match(sentence)) or occurs(namesake, question.trusted_texts):
        return None
    return Passage(namesake, sentence)


def _renaming(own: list[Passage], question: Question, rng: Random) -> tuple[str, str]:
    """A part of the page's title, and what replaces it."""
    title, kinds = own[0].title, {page_sort(page).kind for page in own}
    relatives = [name for name in question.nearby_titles if words(name)[1:] == words(title)[1:] != []]
    if relatives and title in own[-1].sentence:
        return title, relatives[0]
    if "person" in kinds or re.match(r"(?:He|She|His|Her) ", own[0].sentence):
        surname = title.split(",")[0].split()[-1]
        return surname, rng.choice([rng.choice(SURNAMES), f"{surname}-{rng.choice(SURNAMES)}"])
    if kinds & WORKS or title.startswith("The "):
        return title, f"{title} {rng.choice(['II', 'Returns', 'Revisited'])}"
    return title, f"{rng.choice(['New', 'Old', 'Little'])} {title}"


def _recalls(sentence: str, answer: str, wrong: str) -> bool:
    """Whether a word that only the right answer has is left, or one like it: a surname, or Norwegian for Norway."""
    stems = {word[:_STEM] for word in words(answer) if len(word) >= _STEM} - {word[:_STEM] for word in words(wrong)}
    return any(word[:_STEM].casefold() in stems for word in re.findall(r"\b[^\Wa-z]\w+", sentence))


def _is_answers_page(passage: Passage, answer: str) -> bool:
    """A page about the answer may go by a shorter name, which would give the answer away."""
    return is_about(passage, answer) or mentions(answer, passage.title)


def _shorten(sentence: str, wrong: str) -> str:
    """Without the brackets and the later clauses that do not hold `wrong`, to leave room for a frame."""
    sentence = re.sub(r" ?\([^()]*\)", lambda brackets: brackets[0] if wrong in brackets[0] else "", sentence)
    for clause in _NEXT_CLAUSE.finditer(sentence):
        kept = sentence[: clause.start()]
        if wrong in kept and _VERB.search(kept) and kept.count("(") == kept.count(")") and kept.count('"') % 2 == 0:
            return kept
    return sentence


def _mend(sentence: str, wrong: str) -> str:
    """Hide the seams of a swap, which would mark the sentence as false: "an Greek", and a full stop mid-frame."""
    article = "" if SET_OF.get(wrong) == "illness" else "an " if wrong[0] in "AEIOUaeiou8" else "a "
    sentence = re.sub(rf"\ban? (?={re.escape(wrong)})", article, sentence)
    return re.sub(r'\.("?)$', r"\1", sentence)
