"""The page of one run: its head, one tab, and the detail that opens beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import orjson
from markupsafe import Markup

from council.clients.workspace import material, seats
from council.clients.workspace.blind import Names
from council.clients.workspace.following import Look
from council.clients.workspace.rendering import Screen, render
from council.clients.workspace.results import card_of, review_of, sheet_body, sheet_of
from council.projections.folder import owner_of
from council.projections.legs import leg_rows
from council.projections.reports.cost import bill
from council.projections.reports.notices import Notice, loss_notices, status_notices
from council.projections.reports.review_findings import Entry
from council.projections.reports.review_view import ReviewReport
from council.projections.reports.timeline import elapsed_ms, timeline
from council.projections.review.view import ReviewView
from council.projections.state import LegState
from council.rules.stage_names import stage_title
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

_SHOWN_CHARS = 200_000
_TOLD_OTHERWISE = ("Unfinished", "Draft")  # by the rail, and by the approval form


@dataclass
class RunPage:
    root: str
    look: Look
    query: Mapping[str, str]
    tab: str = "overview"

    def __post_init__(self) -> None:
        self.folded = self.look.folded
        self.view = self.folded.view
        self.state = self.view.state
        self.document = self.look.document
        self.run_id = self.document.run_id
        self.names: Names = self.folded.names(self.query.get("blind"))
        self.review: ReviewReport | None = review_of(self.folded, self.names)
        self.sheet = sheet_of(self.folded)
        self.is_tallied = isinstance(self.view, ReviewView) and self.view.is_tallied
        self.can_triage = bool(self.is_tallied and self.state.end)

    def url(self, tail: str = "", run_id: str = "", **changes: object) -> str:
        """The reader's choice of blind mode follows them to a related run."""
        kept = {"blind": self.query["blind"]} if self.query.get("blind") in ("on", "off") else {}
        query = urlencode(kept | changes)
        path = f"{self.root}/runs/{run_id or self.run_id}/{tail}".removesuffix("/")
        return f"{path}?{query}" if query else path

    @property
    def blind_switch_url(self) -> str:
        place = {key: self.query[key] for key in ("sheet", "at") if key in self.query}
        blind = "off" if self.names.blind else "on"
        return self.url("" if self.tab == "overview" else self.tab, blind=blind, **place)

    @property
    def tabs(self) -> dict[str, str]:
        own = {}
        if self.review:
            own = {"findings": f"{self.review.words.noun.capitalize()}s", "votes": "Votes"}
        rest = {"seats": "Seats", "material": "Material", "timeline": "Time and cost"}
        return {"overview": "Overview", **own, **rest, "files": "Files"}

    @cached_property
    def must_fix(self) -> set[str]:
        """Anchors, of duplicates too."""
        cards = self.review.must_fix if self.review else []
        return {entry.anchor for card in cards for entry in card.members}

    @cached_property
    def has_next_round(self) -> bool:
        view = self.view
        if not (isinstance(view, ReviewView) and self.can_triage) or view.request.scripted:
            return False
        with view.tolerantly():
            return bool(view.source and view.source.is_complete and not self.document.intent)
        return False

    @property
    def accepted_fixes(self) -> int:
        """How many points have an accepted fix that is not yet written."""
        sections = self.review.sections.values() if self.review and self.can_triage else ()
        return sum(
            any(e.fix and e.standing and e.decision == "accepted" for e in card.members)
            for cards in sections
            for card in cards
        )

    @cached_property
    def rail(self) -> list[seats.Stop]:
        return seats.rail(self.look, self.names)

    @property
    def elapsed_ms(self) -> float | None:
        last = self.look.now if self.document.status == "running" else self.state.events[-1].ts
        return elapsed_ms(self.document.created_at, self.document.completed_at or last)

    @property
    def reserved(self) -> float:
        """The most that the calls in flight, and those of unknown cost, may add."""
        unknown = (a for a in self.state.attempts if a.usage.cost.amount is None)
        return sum(attempt.committed for attempt in unknown)

    @property
    def notices(self) -> dict[str, Notice]:
        """By an id that lasts, so that an opened one stays open as others come in."""
        document = self.document
        told = [*status_notices(self.view.shown_status, document.error)]
        told += loss_notices(document.degrades)
        if self.sheet:
            told = self.sheet.notices
        elif self.review and self.is_tallied:
            told = self.review.notices
        told = [notice for notice in told if notice.label not in _TOLD_OTHERWISE]
        if stuck := document.stuck:
            told = [Notice("caution", "Held up", stuck.message, remedy=stuck.hint), *told]
        if fault := self.view.fault:
            told = [Notice("caution", "No report", fault.message, remedy=fault.hint), *told]
        elif stale := self.look.run.folder_error:
            told = [Notice("caution", "Folder", stale.message, remedy=stale.hint), *told]
        return {f"notice-{text_hash(f'{document.seed}{n}')[:10]}": n for n in told}

    def screen(self) -> Screen:
        if self.tab not in self.tabs:
            raise CouncilError("NOT_FOUND", "This run has no such page.", "Go back to the run.")
        document, name = self.document, one_line(self.names.quoted(self.document.title), 60)
        ending = document.verdict if document.status == "complete" else None
        written = sum(lease.chars + len(lease.text) for lease in self.look.leases.values())
        return Screen(
            "run.html",
            f"{ending or document.status.capitalize()} · {name or document.run_id}",
            {
                "head": self._draw("run_head.html"),
                "body": self._body(),
                "decisions": self.decisions(),
            },
            {"page": self},
            version=f"{len(self.state.events)}-{self.names.blind}-{written}",
        )

    def decisions(self) -> Markup:
        """Every finding's decision and note, which the triage form shows with no wait."""
        if not (self.review and self.can_triage):
            return Markup()
        key = "decisions", self.names.blind
        return self.folded.once(key, lambda: self._draw("decisions.html"))

    async def file(self, name: str) -> str:
        if self.names.blind:
            raise CouncilError("BAD_ARGS", "A run's files name its models.", "Leave blind mode.")
        return await self.look.run.read(name)

    def detail(self, anchor: str) -> Markup:
        if not anchor.startswith("leg-"):
            finding = anchor.partition("v")[0]
            card = card_of(self.review, finding)
            entry = next(entry for entry in card.members if entry.anchor == finding)
            return self._draw("finding.html", card=card, entry=entry, anchor=anchor)
        anchor, is_packet = anchor.removesuffix("-packet"), anchor.endswith("-packet")
        leg, opening = self._leg(anchor), ""
        text = self.text(f"{anchor}-packet" if is_packet else anchor)
        if is_packet:
            name = leg.start.opening or self.view.request.opening
            opening = self.names.quoted(self.view.context.text(name))
            opening, text = (
                (opening, text[len(opening) :]) if text.startswith(opening) else ("", text)
            )
        return self._draw(
            "leg.html",
            leg=leg,
            stage=stage_title(leg.start.stage),
            anchor=anchor,
            is_packet=is_packet,
            reply=None if is_packet else self._reply(leg),
            so_far="" if is_packet else self._so_far(leg),
            opening=opening[:_SHOWN_CHARS],
            text=text[:_SHOWN_CHARS],
            clipped=max(len(opening), len(text)) > _SHOWN_CHARS,
        )

    def text(self, anchor: str) -> str:
        """All of a leg's packet or reply."""
        leg = self._leg(anchor.removesuffix("-packet"))
        if anchor.endswith("-packet"):
            return self.names.quoted(self.view.packet(anchor, leg).render())
        reply = leg.outcome and leg.outcome.text and self.view.context.text(leg.outcome.text)
        return self.names.quoted(reply or "")

    def _so_far(self, leg: LegState) -> str:
        name = leg.attempts[-1].id if leg.attempts and not leg.outcome else ""
        if not (lease := self.look.leases.get(name)):
            return ""
        self.look.run.watch(name)
        return self.names.quoted(lease.text)

    def _reply(self, leg: LegState) -> Any:
        """As the council read it, after any repair. None if it never met its contract."""
        value = (
            self.view.context.text(leg.outcome.value) if leg.outcome and leg.outcome.value else ""
        )
        return orjson.loads(value) if 0 < len(value) <= _SHOWN_CHARS else None

    def _leg(self, anchor: str) -> LegState:
        for leg in self.state.legs.values():
            if seats.anchor_of(self.state, leg) == anchor:
                return leg
        raise CouncilError("NOT_FOUND", "This run has no such seat.", "Choose one from the list.")

    def _body(self) -> Markup:
        def draw() -> Markup:
            try:
                return self._draw(f"tab_{self.tab}.html", **self._tab_context())
            except CouncilError as error:  # the head still tells what happened to the run
                return self._draw("problem.html", problem=error)

        if self.tab in ("overview", "seats") and not self.state.is_at_rest:
            return draw()  # its clocks run between events
        if self.tab == "files":
            return draw()  # its folder may move
        asked = self.query.get("sheet"), self.query.get("at")
        return self.folded.once((self.url(self.tab), asked), draw)

    def _sheets(self) -> tuple[list[material.MaterialPage], list[Entry]]:
        entries = self.review.entries if self.review else []
        key = "sheets", self.names.blind
        return self.folded.once(key, lambda: material.sheets(self.view.context.material, entries))

    def _sheet_number(self, sheets: list[material.MaterialPage]) -> int:
        """The one that is asked for, by its number or by a finding on it."""
        for number, sheet in enumerate(sheets, 1):
            anchors = {entry.anchor for entry in sheet.entries}
            if self.query.get("sheet") == str(number) or self.query.get("at") in anchors:
                return number
        return 1

    def _tab_context(self) -> dict[str, Any]:
        match self.tab:
            case "overview" if self.sheet:
                return {"report": sheet_body(self.sheet, self.names)}
            case "material":
                sheets, unplaced = self._sheets()
                return {
                    "sheets": sheets,
                    "number": self._sheet_number(sheets),
                    "unplaced": unplaced,
                }
            case "timeline":
                stages = list(self.state.stages)
                rows = sorted(
                    leg_rows(self.state),
                    key=lambda row: (stages.index(row.stage), self.names.order(row.leg)),
                )
                spent = [(row.model, row.usage) for row in rows]
                return {
                    "chart": timeline(rows),
                    "bill": bill(spent, self.state.spend, self.document.options.max_cost),
                }
            case "files":
                folder = self.look.run.folder
                return {
                    "files": [] if self.names.blind else [page.name for page in self.view.pages()],
                    "is_there": folder and owner_of(folder) == self.run_id,
                }
        return {}

    def _draw(self, template: str, **context: Any) -> Markup:
        return self.names.html(render(template, page=self, review=self.review, **context))
