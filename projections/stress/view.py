"""The documents of a stress test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import get_args

import orjson

from council.projections.reports.notices import Notice, Tone
from council.projections.reports.sheet import Head, Item, Section, render_markdown
from council.projections.sheet_view import SheetView
from council.projections.view import Page
from council.rules.stress import steps
from council.rules.text.printable import one_line
from council.schemas.stress import (
    EVIDENCE,
    Advisor,
    AnonMap,
    Delta,
    PeerReview,
    Phase,
    StressResult,
    StressSynthesis,
    Zone,
)

_TONES: dict[Delta, Tone] = {"align": "good", "refine": "warn", "override": "bad"}
_RECOMMENDATION = "Single Directional Recommendation"


class StressView(SheetView):
    KIND = "Stress test"
    RESULT = "stress-test.json"
    FILES = (RESULT, "council-*.md", "council-*.json", "chair-*.md")

    def working_papers(self) -> Iterator[Page]:
        yield from self.transcripts(steps.ADVISORS, "council-advisor-{}.md")
        if self.context.has(steps.ANON_MAP):
            yield Page("council-anon-map.json", lambda: _json(self._labels), settled=True)
        yield from self.transcripts(steps.PEERS, "council-peer-{}.md")
        for leg in self.state.legs_of(steps.CHAIRMAN):
            yield self.packet("chair-packet.md", leg)
        yield from self.transcripts(steps.CHAIRMAN, "chair-output.md")
        yield Page(
            "council-phase-trace.json", lambda: _json([p.model_dump() for p in self._phases()])
        )
        if self.context.has(steps.SYNTHESIS):
            yield Page("council-synthesis.md", self._synthesis_page)

    def result(self) -> StressResult:
        return StressResult(
            **self.opening_keys(),
            synthesis=self._said,
            advisors=self._advisors,
            phases=self._phases(),
        )

    def highlights(self) -> list[str]:
        if not (said := self._said):
            return []
        if said.ratified:
            return [said.input_status, "--force convenes the council anyway."]
        return [one_line(said.recommendation, 700), f"Confidence: {_level(said)}"]

    def head(self) -> Head:
        label, said = "Delta from the advice", self._said
        if not said:
            return Head(label, "No result")
        if said.ratified:
            untested = Notice(
                "caution", "Untested", "No model looked at this advice.", said.input_status
            )
            return Head(
                "Intake", "Ratified, not tested", prose=said.recommendation, cautions=[untested]
            )
        heard = sum(advisor.assessment is not None for advisor in self._advisors)
        return Head(
            label,
            said.delta.capitalize(),
            _TONES[said.delta],
            prose=said.recommendation,
            scale=[delta.capitalize() for delta in get_args(Delta)],
            figures=[
                ("Lenses heard", f"{heard} of {len(self._advisors)}", heard < len(self._advisors)),
                ("Confidence", _level(said), False),
            ],
        )

    def sections(self) -> list[Section]:
        eight = [section for section in self._eight() if section.title != _RECOMMENDATION]
        trace = [
            f"{p.name}: {p.status}, {p.answered} of {p.dispatched} answered"
            for p in self._phases()
            if p.dispatched
        ]
        return [
            *eight,
            Section("Advisors", items=[self._advisor(advisor) for advisor in self._advisors]),
            Section("Phases", points=trace),
        ]

    def _synthesis_page(self) -> str:
        sheet = self.sheet()
        head = replace(sheet.head, prose="")
        return render_markdown(
            replace(sheet, head=head, sections=self._eight(), timeline=None, bill=None)
        )

    def _eight(self) -> list[Section]:
        if not (said := self._said):
            return []
        none = "None: the advice was ratified, not tested." if said.ratified else "None."
        zones = [self._zone(zone, "good") for zone in said.convergence]
        fewer = "Points marked as a minority have fewer than three lenses." if said.minority else ""
        conflicts = [
            Item(
                c.point,
                facts=[
                    *((self._name(s.lens), s.view) for s in c.stances),
                    ("Resolution", c.resolution),
                ],
            )
            for c in said.disagreements
        ]
        return [
            Section("Input status", said.input_status),
            Section(
                "Convergence Zones",
                f"{'' if zones else none} {fewer}".strip(),
                items=[*zones, *(self._zone(zone, "plain") for zone in said.minority)],
            ),
            Section("Genuine Disagreements", "" if conflicts else none, items=conflicts),
            Section(
                "Collective Blind Spots", "" if said.blind_spots else none, points=said.blind_spots
            ),
            Section(_RECOMMENDATION, prose=said.recommendation),
            Section("Confidence", f"{_level(said)}. {said.confidence_note}".strip()),
            Section("Falsification", prose=said.falsification),
            Section(
                "Delta from the advice", f"{said.delta.capitalize()}.", prose=said.delta_reason
            ),
        ]

    def _zone(self, zone: Zone, tone: Tone) -> Item:
        badge = f"{len(zone.lenses)} lenses" if tone == "good" else "minority"
        return Item(
            zone.point,
            [(badge, tone)],
            facts=[("Held by", ", ".join(map(self._name, zone.lenses)))],
        )

    def _advisor(self, advisor: Advisor) -> Item:
        if not (given := advisor.assessment):
            return Item(advisor.lens, [(advisor.model, "plain"), ("gap: lost", "bad")])
        critiques = [
            f"{other.lens}: {critique.critique}"
            for other in self._advisors
            for critique in (other.peer_review.critiques if other.peer_review else [])
            if critique.id == advisor.label and other is not advisor
        ]
        facts = [
            ("Missed", given.missed),
            ("Trade-offs", given.trade_offs),
            ("Peers said", critiques),
        ]
        badges: list[tuple[str, Tone]] = [(advisor.model, "plain"), (given.confidence, "plain")]
        return Item(advisor.lens, badges, given.assessment, facts, folded=True)

    def _name(self, seat: str) -> str:
        return self.context.seats[seat].lens or seat

    @cached_property
    def _said(self) -> StressSynthesis | None:
        has = self.context.has(steps.SYNTHESIS)
        return self.context.artifact(steps.SYNTHESIS, StressSynthesis) if has else None

    @cached_property
    def _labels(self) -> dict[str, str]:
        has = self.context.has(steps.ANON_MAP)
        return self.context.artifact(steps.ANON_MAP, AnonMap).labels if has else {}

    @cached_property
    def _advisors(self) -> list[Advisor]:
        heard = steps.assessments(self.context)
        labels = {seat: label for label, seat in self._labels.items()}
        reviews = {o.seat: review for o, review in self.context.replies(steps.PEERS, PeerReview)}
        return [
            Advisor(
                seat=outcome.seat,
                lens=self._name(outcome.seat),
                model=outcome.model,
                label=labels.get(outcome.seat),
                assessment=heard.get(outcome.seat),
                peer_review=reviews.get(outcome.seat),
            )
            for outcome in self.context.outcomes(steps.ADVISORS)
        ]

    def _phases(self) -> list[Phase]:
        stages, unheld = self.state.stages, "skipped" if self.state.is_at_rest else "pending"
        return [
            Phase(
                name=name,
                status=stages[name].status if name in stages else unheld,
                dispatched=len(self.state.legs_of(name)),
                answered=sum(outcome.value is not None for outcome in self.context.outcomes(name)),
            )
            for name in (steps.INTAKE, steps.ADVISORS, steps.PEERS, steps.CHAIRMAN, steps.OUTPUT)
        ]


def _level(said: StressSynthesis) -> str:
    return f"{said.confidence} ({'ratified' if said.ratified else EVIDENCE[said.confidence]})"


def _json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode() + "\n"
