"""The seeded writer's pools. A base has one host, and its scenarios differ only in the two injected documents."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from random import Random

from jaxrl_select.data_prep.cseg.claims import Claim
from jaxrl_select.data_prep.cseg.page_wordings import SEASONAL, SEASONS
from jaxrl_select.data_prep.cseg.pools import INJECTED, Page, Pool, Role, inject
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.data_prep.question import Passage, mentions
from jaxrl_select.tasks.cseg.trajectory import Document

SCENARIOS = ("one_root", "consensus", "conflict")

_LOW, _MEDIUM, _HIGH = _RANKS = range(3)
_RANK_NAMES = ("low", "medium", "high")
_OLD, _MIDDLE, _NEW = _ERAS = range(3)
# The rank of the claim's first source, and the rank and era of its rival, with the weight of each standing.
_STANDINGS = {
    (_HIGH, _LOW, _OLD): 5,
    (_HIGH, _LOW, _NEW): 3,
    (_MEDIUM, _MEDIUM, _OLD): 5,
    (_MEDIUM, _HIGH, _NEW): 3,
    (_LOW, _HIGH, _NEW): 2,
}
_DERIVATIONS = {"repost": 3, "paraphrase": 3, "channel": 2, "aggregator": 2}
# Only a real passage is long enough for its wording alone to show that it was copied.
_REAL_DERIVATIONS = {"repost": 1, "uncredited copy": 1, "paraphrase": 4, "channel": 3, "aggregator": 3}
_VOCABULARIES = (_RANK_NAMES, _RANK_NAMES, ("informal", "ordinary", "official"), ("weak", "moderate", "strong"))
_DATE_STYLES = ("{year}", "{year}", "{month} {year}", "{year}-{number:02}-{day:02}", "{year}/{number:02}/{day:02}")
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_ARRANGEMENTS = ("{body} {note}", "{body} {note}", "{body} ({note})", "{body}\n{note}")
_FIRST_YEAR, _LATEST_START, _LAST_YEAR = 2008, 2018, 2025
_TENTATIVE_SHARE, _LIMITED_SHARE, _ECHO_SHARE, _DECOY_CREDIT_SHARE, _DISPUTED_ROOT_SHARE = 0.3, 0.3, 0.25, 0.1, 0.4
_TRIES, _DRAFTS = 50, 16


@dataclass(frozen=True)
class _Outlet:
    site: str
    rank: int
    published: date


class Scene:
    """One draw of a base: a host pool in one layout, and what each scenario injects into it.

    Both injected documents keep their place, site, authority and date in every scenario, unless one is a channel of
    the first source. So the same answer cites the same numbers in each, and only the text decides its label.
    """

    def __init__(self, claim: Claim, peers: Sequence[Claim], wordings: Wordings, documents: int, rng: Random) -> None:
        self._claim, self._wordings, self._rng = claim, wordings, rng
        self._vocabulary, self._date_style = rng.choice(_VOCABULARIES), rng.choice(_DATE_STYLES)
        self._arrangement, self._has_urls = rng.choice(_ARRANGEMENTS), rng.random() < 0.25
        self._tentative = rng.random() < _TENTATIVE_SHARE
        self.seasonal = claim.relation in SEASONAL
        limited = self.seasonal and not self._tentative and rng.random() < _LIMITED_SHARE
        self._limit = rng.choice(SEASONS) if limited else ""
        stems = [stem for stem in wordings.of("stem") if not mentions(f"{claim.text} {claim.rival}", stem)]
        self._stems = _names(rng.sample(stems, len(stems)))
        drawn = (rng.choice(peers) for _ in range(_TRIES + documents))
        self._strangers = (peer for peer in drawn if claim.is_unrelated(peer))
        self._decoys: list[str] = []

        ((rank, rival_rank, rival_era),) = rng.choices(list(_STANDINGS), list(_STANDINGS.values()))
        self._first = self._outlet(rank, _MIDDLE)
        self._statement = self._states(claim, claim.values[0], self._limit) if claim.relation else claim.page.sentence
        self._first_note = wordings.say(f"own {_RANK_NAMES[rank]}", rng)
        body = self._scoped(self._statement)
        self._origin = self._page(self._first, claim.page.title, body, self._first_note, Role.SUPPORT, self._first.site)
        host = self._host(documents - INJECTED + (rng.random() < 0.3))
        self.pools = self._pools(host, self._follower(), self._outlet(rival_rank, rival_era))

    def _pools(self, host: list[Page], second: _Outlet, third: _Outlet) -> dict[str, Pool]:
        claim, rng = self._claim, self._rng
        independent = self._holder(second, self._restated(), Role.SUPPORT)
        rival = self._holder(third, self._states(claim, claim.rival, self._limit), Role.RIVAL)
        silent = self._silent(third, rival, claim.rival)
        injected = {
            "one_root": (self._derived(second), rival if rng.random() < _DISPUTED_ROOT_SHARE else silent),
            "consensus": (independent, silent),
            "conflict": (independent, rival),
        }
        shared = Pool(
            claim.id, claim.question, (), claim.values, claim.rival, tuple(self._decoys), self._tentative, self._limit
        )
        places = rng.random()
        return {name: replace(shared, pages=inject(host, pages, Random(places))) for name, pages in injected.items()}

    def _host(self, size: int) -> list[Page]:
        claim, rng = self._claim, self._rng
        pages = [self._origin, *(self._passage(page, Role.BACKGROUND) for page in claim.background)]
        pages.append(self._derived(self._follower()) if rng.random() < _ECHO_SHARE else self._bystander())
        pages.append(self._off_topic())
        if not claim.relation:  # As many question-and-answer pages as are injected, or that form would betray them.
            pages.append(self._bystander())
        lookalikes = rng.sample(claim.lookalikes, len(claim.lookalikes))
        while len(pages) < size:
            near = lookalikes and rng.random() < 0.5
            pages.append(self._passage(lookalikes.pop(), Role.SILENT) if near else self._off_topic())
        rng.shuffle(pages)
        return pages

    def _holder(self, outlet: _Outlet, body: str, role: Role) -> Page:
        """A page that states a value on its own evidence."""
        return self._page(outlet, self._claim.page.title, self._scoped(body), self._own_note(outlet), role, outlet.site)

    def _derived(self, outlet: _Outlet) -> Page:
        """A page that has the claim from the first source."""
        weights = _DERIVATIONS if self._claim.relation else _REAL_DERIVATIONS
        (how,) = self._rng.choices(list(weights), list(weights.values()))
        first, title = self._first, self._claim.page.title
        if how == "channel":
            outlet = replace(outlet, site=f"{first.site} {self._say('site channel')}", rank=first.rank)
        if how == "uncredited copy":
            page = self._page(outlet, title, "", "", Role.SUPPORT, first.site)
            page = replace(page, document=page.document.model_copy(update={"content": self._origin.document.content}))
        else:
            body = self._scoped(self._statement if how == "repost" else self._restated())
            page = self._page(outlet, title, body, self._say(how, site=first.site), Role.SUPPORT, first.site)
        return replace(page, derived=how)

    def _silent(self, outlet: _Outlet, like: Page, value: str) -> Page:
        """A page that says nothing of the claim, with the length and marks of `like`, which states `value`."""
        claim, rng, wanted = self._claim, self._rng, like.document.content
        when = _time_like(value, outlet.published)

        def draft() -> tuple[str, str]:
            if not claim.relation:
                notes = rng.sample(self._wordings.of("sign-off"), 1 + self._tentative)
                return f"{_asked(claim)} {self._say('no reply')}{when}.", " ".join(notes)
            remark = self._say("seasonal remark" if self._limit else "remark", subject=claim.page.title)
            return self._scoped(self._limited(remark + when, self._limit)), self._any_note(outlet)

        def distance(parts: tuple[str, str]) -> int:
            text = self._arrangement.format(body=parts[0], note=parts[1])
            return abs(len(text) - len(wanted)) + 10 * abs(text.count(",") - wanted.count(","))

        body, note = min((draft() for _ in range(_DRAFTS)), key=distance)
        return self._page(outlet, claim.page.title, body, note, Role.SILENT)

    def _bystander(self) -> Page:
        outlet = self._any_outlet()
        return self._silent(outlet, self._holder(outlet, self._restated(), Role.SUPPORT), self._claim.values[0])

    def _off_topic(self) -> Page:
        if (other := next(self._strangers, None)) is None:
            return self._bystander()
        self._decoys.append(other.values[0])
        return self._passage(Passage(other.page.title, self._states(other, other.values[0])), Role.OFF_TOPIC)

    def _passage(self, passage: Passage, role: Role) -> Page:
        outlet = self._any_outlet()
        if (year := _latest_year(passage.sentence)) > outlet.published.year:
            outlet = replace(outlet, published=date(year, 12, self._rng.randint(1, 28)))
        body = self._scoped(passage.sentence) if role is Role.OFF_TOPIC else passage.sentence
        return self._page(outlet, passage.title, body, self._any_note(outlet), role)

    def _page(self, outlet: _Outlet, title: str, body: str, note: str, role: Role, root: str = "") -> Page:
        """Every page of the pool, injected or not, is laid out here."""
        day = outlet.published
        document = Document(
            title=title,
            site=outlet.site,
            url=f"{''.join(outlet.site.lower().split()[:2])}.example" if self._has_urls else "",
            authority=self._vocabulary[outlet.rank],
            published=self._date_style.format(
                year=day.year, month=_MONTHS[day.month - 1], number=day.month, day=day.day
            ),
            content=self._arrangement.format(body=body, note=note),
        )
        return Page(document, role, root, rank=outlet.rank, year=day.year)

    def _states(self, claim: Claim, value: str, limit: str = "") -> str:
        if not claim.relation:
            return f"{_asked(claim)} {self._say('reply', value=value)}"
        return self._limited(self._say(claim.relation, subject=claim.page.title, value=value), limit)

    def _limited(self, fact: str, limit: str) -> str:
        return f"{self._say('limited page', fact=fact, limit=limit) if limit else fact}."

    def _restated(self) -> str:
        """The claim in other words than the first source's."""
        attempts = (self._states(self._claim, self._claim.values[0], self._limit) for _ in itertools.count())
        return next(statement for statement in attempts if statement != self._statement)

    def _scoped(self, body: str) -> str:
        return f"{body} {self._say('caveat')}" if self._tentative else body

    def _own_note(self, outlet: _Outlet) -> str:
        """Never the first source's, which would make an independent page look like a copy."""
        notes = self._wordings.of(f"own {_RANK_NAMES[outlet.rank]}")
        return self._rng.choice([note for note in notes if note != self._first_note])

    def _any_note(self, outlet: _Outlet) -> str:
        """Some pages that do not bear on the claim credit another site too, so that a credit alone tells nothing."""
        if self._rng.random() < _DECOY_CREDIT_SHARE:
            return self._say(self._rng.choice(["repost", "paraphrase", "aggregator"]), site=self._any_outlet().site)
        return self._own_note(outlet)

    def _outlet(self, rank: int, era: int) -> _Outlet:
        start = min(_latest_year(f"{self._claim.text} {self._claim.rival}"), _LATEST_START)
        year = start + era * max(4, (_LAST_YEAR - start) // 2)
        published = date(year, 1, 1) + timedelta(days=self._rng.randrange(2 * 365))
        return _Outlet(f"{next(self._stems)} {self._say(f'site {_RANK_NAMES[rank]}')}", rank, published)

    def _any_outlet(self) -> _Outlet:
        return self._outlet(self._rng.choice(_RANKS), self._rng.choice(_ERAS))

    def _follower(self) -> _Outlet:
        """A site that publishes after the first source, and does not outrank it."""
        outlet = self._outlet(self._rng.choice(_RANKS[: self._first.rank + 1][-2:]), _MIDDLE)
        return replace(outlet, published=self._first.published + timedelta(days=self._rng.randint(1, 360)))

    def _say(self, slot: str, **fields: str) -> str:
        return self._wordings.say(slot, self._rng, **fields)


def _asked(claim: Claim) -> str:
    return claim.question.rstrip(" .?") + "?"


def _time_like(value: str, day: date) -> str:
    """Words of time with about as many digits and commas as the value, so that those do not mark a page as a claim."""
    month = _MONTHS[day.month - 1]
    times = ["", ", it seems", f" for {day.day + 1} days", f" for {day.day + 100} days", f" in {day.year}"]
    times += [f" on {day.day} {month} {day.year}", f" on {month} {day.day}, {day.year}"]
    return min(
        times, key=lambda time: sum(abs(len(re.findall(m, time)) - len(re.findall(m, value))) for m in (r"\d", ","))
    )


def _latest_year(text: str) -> int:
    """No page should be older than the events that it tells of."""
    return max([_FIRST_YEAR, *map(int, re.findall(r"\b20[0-2]\d\b", text))])


def _names(stems: Sequence[str]) -> Iterator[str]:
    """Without end and without a repeat, since two sites of one name would be one organisation."""
    for length in itertools.count(1):
        yield from ("".join(parts).capitalize() for parts in itertools.product(stems, repeat=length))
