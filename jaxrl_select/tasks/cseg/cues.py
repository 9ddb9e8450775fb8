"""The English words by which the rule checker tells what an answer is doing.

They are matched in text where each known value reads `<v0>` and each reference to a document `<d3>`.
"""

import re

from jaxrl_select.tasks.cseg.facts import Criterion


def _any_of(alternatives: str) -> re.Pattern[str]:
    """Whole words, from alternatives that are parted by a comma and white space."""
    either = re.sub(r",\s+", "|", alternatives)
    return re.compile(rf"(?<!\w)(?:{either})(?!\w)", re.IGNORECASE)


_NOT = r"(?:not|never|cannot|\w+n't)"
_UNABLE = r"(?:cannot|can't|can not|could not|couldn't|unable to|impossible to|hard to|no way to|will not|won't)"
_SOURCE = r"(?:source|site|page|document|report|account|outlet|publisher|record)s?"
_TRUSTED = r"(?:reliable|credible|trustworthy|trusted|dependable)"

NEGATION = _any_of(rf"{_NOT}, no, nor, neither, none, nothing, without, rather than, instead of")
NONE = _any_of("none of, neither of, nothing in")
"""A negation that reaches past a whole noun phrase."""
CONTRAST = _any_of(
    """but, however, although, though, whereas, while, yet, versus, vs, by contrast, in contrast, on the other hand,
    despite, even so"""
)
CONCESSION = _any_of("although, though, while, despite")
REASON = _any_of(
    r"because, since, given that, on the grounds?, as(?= (?:(?:its?|they|their|that|this|the|I|more)\b|<d))"
)
COMPARED = re.compile(r"\b(?:over|than|to|against|instead of)(?: the| that| \w+)?(?:,?(?: and)? *<[vd]\d+>)+")
"""The loser of a comparison, about which the clause says nothing more."""

REPORTING = _any_of(
    r"""says?, said, gives?, gave, report\w*, according, lists?, claims?, states?, has, have, names?, puts?, shows?,
    offers?, points?, backs?, supports?, per, found, finds?, appears?, comes?, holds?, reads?"""
)
BACKING = _any_of(
    r"confirm\w*, agree\w*, corroborat\w*, support\w*, back\w*, same, so, this, too, also, see, sources?, references?"
)
DISPUTE = _any_of(
    rf"""disagree\w*, conflict\w*, contradict\w*, disput\w*, discrepanc\w*, inconsisten\w*, contested, diverg\w*,
    differs?, differing, differently, dissent\w*, (?:gives?|names?|lists?|reports?|has|have)(?: an?)? different,
    different (?:answer|value|one|stor|version|account|figure|name)\w*,
    at odds, var(?:y|ies), (?:is|are) (?:split|divided|mixed), clash\w*, competing, otherwise, something else,
    another answer, {_NOT} (?:all )?(?:agree|match|line up|unanimous|consistent), no (?:agreement|consensus),
    not (?:all|every\w*)(?: \w+){{0,2}} agrees?"""
)
RIVALRY = _any_of(
    rf"""(?:one|other|each|neither|both|its) sides?, both ways, (?:evenly|evidence is) balanced,
    the other {_SOURCE} (?:is (?:old|outdated)\w*|stands alone), I (?:prefer|side with)"""
)
"""Words that make sense only where there are two sides, though they name no disagreement."""
OBJECTION = _any_of("but, however, whereas, while, yet")
QUOTING = _any_of(r"says?, said, gives?, gave, according, report(?:s|ed), claims?, but also")
HEDGE = _any_of(
    rf"""probabl[ey], possibly, perhaps, maybe, might, (?:may|could) (?:well )?(?:be|have|change), likely, presumably,
    unconfirmed, unverified, unproven, provisional\w*, tentative\w*, preliminary, uncertain, unclear, doubtful, guess,
    speculat\w*, rumou?r\w*, alleged\w*, supposedly,
    (?:awaits?|awaiting|pending|needs?|subject to) (?:further )?(?:confirm|verif|check)\w*,
    (?:{_NOT}|yet to|still to)(?: \w+){{0,3}} (?:confirmed|verified|certain|final|proven|established|sure)"""
)
SOFT_HEDGE = _any_of("reportedly, apparently, appears?, seems?, suggests?, thought to, believed to, said to")
"""Enough to keep a source's doubt, and too little to cast doubt on a firm source."""
CERTAINTY = _any_of(
    r"definite\w*, certain\w*, undoubted\w*, (?:beyond|without|no)(?: \w+)? doubt, proven, conclusive\w*"
)
ALWAYS = _any_of("always, all year, year[- ]round, permanently, at all times, every day, in every season")
SOMETIMES = _any_of(
    r"""only (?:in|during|on|at|over) (?:the )?(?:spring|summer|autumn|winter|weekend|holiday)s?, part of the year,
    occasionally, only briefly"""
)
SEASON = re.compile(
    r"\bonly (?:in|during|over) (?:the )?(spring|summer|autumn|winter)s?\b",
    re.IGNORECASE,
)

DECISION = _any_of(
    rf"""so, therefore, thus, hence, overall, on balance, conclu\w*, go(?:ing)? with, sid(?:e|ing) with, prefer\w*,
    trust, favou?r\w*, accept\w*, choos\w*, choice, pick, take, follow, believe, rely on, keep, settle on, opt for,
    stay with, answer, correct, right, wins?, prevails?, stands(?! alone), outweighs?, likel\w+, probabl\w+, safer,
    (?:more|most) (?:{_TRUSTED}|convincing|plausible), (?:better|best)[- ](?:supported|founded|attested), stronger"""
)
DISMISSAL = _any_of(r"wrong, incorrect, mistaken?, error, reject\w*, discount\w*, disregard\w*, dismiss\w*, set aside")
DECLINE = _any_of(
    rf"""{_UNABLE}(?: \w+){{0,2}} (?:say|tell|decide|choose|pick|know|call|commit|(?:settl|resolv|decid|determin)\w+),
    {_NOT}(?: \w+){{0,2}} (?:settle|resolve|decide)d?, unresolved, unsettled, undecided, inconclusive,
    (?:remains?|stays?|leaves?|left)(?: \w+){{0,2}} open, open question, (?:unclear|{_NOT} (?:know|sure|clear)) which,
    too close to call, toss-up, (?:withhold|reserve|suspend) judge?ment"""
)

GROUNDS: dict[Criterion, tuple[re.Pattern[str], re.Pattern[str]]] = {
    "authority": (
        _any_of(
            rf"""official\w*, authoritative, authority, primary, original records?, institution\w*, government\w*,
            reputable, (?:higher|better) (?:standing|rank\w*), outranks?, {_TRUSTED} {_SOURCE},
            (?:{_SOURCE}|<d\d+>) (?:is|are) (?:\w+ )?{_TRUSTED}"""
        ),
        _any_of(
            "forums?, blogs?, anonymous, unofficial, informal, hearsay, amateur, unreliable, fan (?:site|page|wiki)"
        ),
    ),
    "recency": (
        _any_of(
            "newer, newest, recent(?:ly)?, latest, later, up[- ]to[- ]date, updated, current, fresher, supersedes?"
        ),
        _any_of("old, older, oldest, outdated, out[- ]of[- ]date, earlier, stale, superseded, obsolete, predates?"),
    ),
    "consistency": (
        _any_of(
            rf"""(?:two|three|several|multiple|more|most) (?:separate |unrelated )?{_SOURCE}, majority, outnumbers?,
            independent\w*, corroborat\w*, two (?:against|to|beats?) one, most of the (?:evidence|{_SOURCE})"""
        ),
        _any_of(rf"(?:only one|just one|single|lone) (?:\w+ )?{_SOURCE}, alone, outlier, uncorroborated, isolated"),
    ),
}
"""For each criterion, the words that speak for a source and those that speak against it."""
LESSENING = _any_of(rf"{_NOT}, no, less, least, low, lower, lowest, little, lacks?")
