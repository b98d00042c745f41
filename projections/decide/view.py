"""The documents of a decision."""

from collections.abc import Iterator
from functools import cached_property

from council.projections.reports.notices import Notice, Tone
from council.projections.reports.sheet import Head, Item, Section
from council.projections.sheet_view import SheetView
from council.projections.view import Page
from council.rules.decide import record
from council.rules.losses.leg_losses import what_was_lost
from council.rules.text.printable import one_line, plural
from council.schemas.decide import CONFIDENCES, Agreement, DecideResult, Decision, Tie, Voiced
from council.schemas.events import Event, PrecedentRecorded, stamp
from council.schemas.precedents import Confidence, Precedent
from council.schemas.requests import DecideSpec

_TONES: dict[Confidence, Tone] = {"High": "good", "Medium": "warn", "Low": "bad"}
_PAPERS = {
    record.SPECIALISTS: "opinion-{}.md",
    record.REBUTTAL: "rebuttal-{}.md",
    record.SYNTHESIS: "chair-output.md",
    record.FOLLOW_UP: "chair-follow-up.md",
    record.MODERATOR: "chair-moderation.md",
    record.AUDIT: "council-audit.md",
    record.CORRECTION: "chair-correction.md",
}


class DecideView(SheetView):
    KIND = "Decision"
    RESULT = "decision.json"
    FILES = (RESULT, "chair-*.md", *(n.replace("{}.md", "*.md") for n in _PAPERS.values()))

    def working_papers(self) -> Iterator[Page]:
        for leg in self.state.legs_of(record.SYNTHESIS):
            yield self.packet("chair-packet.md", leg)
        for stage, name in _PAPERS.items():
            yield from self.transcripts(stage, name)

    def result(self) -> DecideResult:
        return self._result

    def closing_events(self) -> list[Event]:
        """A reused decision is not remembered again, or it would never grow stale."""
        result, end, spec = self._result, self.state.end, self.context.settings(DecideSpec)
        approver = next((row.by for row in result.approvals if row.answer == "approve"), None)
        if not (end and result.decision and (approver or spec.remember)):
            return []
        if end.error or result.reused or result.scripted:
            return []
        precedent = Precedent(
            **result.decision.model_dump(include=set(Precedent.model_fields), by_alias=False),
            run_id=result.run_id,
            decided_at=self.request.first_asked_at or end.ts,  # a retry may reuse old answers
            key=spec.key,
            question=result.question,
            approved_by=approver,
            losses=what_was_lost(result.degrades),
        )
        return [PrecedentRecorded(**stamp(result.run_id, end.ts, "precedent"), precedent=precedent)]

    def highlights(self) -> list[str]:
        if not (decided := self._result.decision):
            return []
        lines = [("Trade-off", decided.main_trade_off), ("Open risk", decided.open_risk)]
        return [
            *(f"{notice.label}: {one_line(notice.what, 300)}" for notice in self._cautions()),
            one_line(decided.recommendation, 700),
            *(f"{name}: {one_line(text, 300)}" for name, text in lines if text),
            *decided.confidence_notes,
        ]

    def head(self) -> Head:
        result = self._result
        if not (decided := result.decision):
            return Head("Recommendation", "No decision")
        heard, asked = sum(v.opinion is not None for v in result.voices), len(result.voices)
        figures = [("Specialists heard", f"{heard} of {asked}", heard < asked)] if asked else []
        if decided.agreement_rate is not None:
            figures.append(("Agreement", f"{decided.agreement_rate:.0%}", False))
        if result.deep and asked:
            figures.append(("Rebuttal rounds", str(result.rebuttal_rounds), False))
        return Head(
            "Precedent" if result.reused else "Recommendation",
            f"{decided.confidence} confidence",
            _TONES[decided.confidence],
            prose=decided.recommendation,
            scale=[f"{confidence} confidence" for confidence in CONFIDENCES],
            figures=figures,
            cautions=self._cautions(),
        )

    def sections(self) -> list[Section]:
        result = self._result
        decided = result.decision or Decision(
            recommendation="", main_trade_off="", open_risk="", confidence="Low"
        )
        agreed = [_held(point) for point in decided.agreements]
        alone = [_held(point, ("one voice only", "warn")) for point in decided.lone_points]
        disputes = [
            Item(
                p.point,
                [("factual" if p.factual else "judgement", "plain")],
                facts=[(s.specialist, s.view) for s in p.sides],
            )
            for p in decided.disagreements
        ]
        sources = [
            Item(
                f"{name}: {s.title}",
                [("cited", "good")] if name in decided.cited else [],
                facts=[("From", s.place), ("Text", s.text)],
                folded=True,
            )
            for name, s in result.sources.items()
        ]
        earlier = [
            Item(
                p.question,
                [(f"{p.decided_at:%Y-%m-%d}", "plain"), (f"run {p.run_id}", "plain")],
                p.recommendation,
                folded=True,
            )
            for p in result.precedents
        ]
        queries = "; ".join(query for found in result.searches for query in found.queries)
        return [
            Section(
                "Question",
                prose=result.question if one_line(result.question) != result.title else "",
            ),
            Section("Main trade-off", prose=decided.main_trade_off),
            Section("Open risk", prose=decided.open_risk),
            Section("Confidence", points=decided.confidence_notes),
            Section(
                "Positions",
                points=[f"{each.specialist}: {each.view}" for each in decided.positions],
            ),
            Section("Agreements", items=[*agreed, *alone]),
            Section("Disagreements", items=disputes),
            Section("Tie-break", items=[_tie(tie) for tie in result.ties]),
            Section(
                "Audit",
                _audit_lede(result),
                points=[f"{f.kind}: {f.detail}" for f in result.audit or []],
            ),
            Section("Specialists", items=[_voice(voice) for voice in result.voices]),
            Section("Sources", f"Searched for: {queries}" if queries else "", items=sources),
            Section(
                "Precedents",
                "Shown to the specialists as context." if earlier else "",
                items=earlier,
            ),
        ]

    def _cautions(self) -> list[Notice]:
        result = self._result
        ties = [
            Notice("caution", "Unresolved tie", t.point, t.ruling)
            for t in result.ties
            if not t.resolved
        ]
        if not (earlier := result.reused):
            return ties
        when = f"Decided on {earlier.decided_at:%Y-%m-%d} in run {earlier.run_id}."
        return [Notice("caution", "Re-check", when, remedy="`--fresh` decides it anew.")]

    @cached_property
    def _result(self) -> DecideResult:
        context, spec = self.context, self.context.settings(DecideSpec)
        voices, precedents = record.voices(context), record.precedents(context)
        reused = spec.reuse and not context.has(record.DRAFT)
        audit, corrections = record.latest_audit(context), context.outcomes(record.CORRECTION)
        return DecideResult(
            **self.opening_keys(),
            question=context.material.prompt or "",
            deep=spec.deep and not reused,
            decision=context.artifact(record.DECISION, Decision)
            if context.has(record.DECISION)
            else None,
            reused=precedents[0] if reused else None,
            precedents=[] if reused else precedents,
            response_rate=sum(v.opinion is not None for v in voices) / len(voices)
            if voices
            else None,
            voices=voices,
            rebuttal_rounds=len(context.rounds(record.REBUTTAL)),
            searches=record.searches(context),
            sources=record.sources(context),
            ties=record.ties(context),
            audit=audit.faults if audit else None,
            corrected=bool(audit and audit.faults and corrections and corrections[-1].value),
        )


def _held(point: Agreement, *badges: tuple[str, Tone]) -> Item:
    return Item(point.point, badges, facts=[("Held by", ", ".join(point.specialists))])


def _tie(tie: Tie) -> Item:
    badge: tuple[str, Tone] = ("resolved", "good") if tie.resolved else ("unresolved tie", "bad")
    return Item(
        tie.point, [badge], facts=[("Ruling", tie.ruling), ("Sources", ", ".join(tie.sources))]
    )


def _audit_lede(result: DecideResult) -> str:
    if not result.audit:
        return "" if result.audit is None else "It found the synthesis faithful to the answers."
    then = "The synthesis was then corrected." if result.corrected else "They were not corrected."
    return f"It found {plural(len(result.audit), 'fault')}. {then}"


def _voice(voice: Voiced) -> Item:
    if not (said := voice.opinion):
        badges: list[tuple[str, Tone]] = [
            (voice.model, "plain"),
            ("timed out" if voice.timed_out else "lost", "bad"),
        ]
        return Item(voice.specialist, badges, facts=[("Why", voice.note)])
    return Item(
        voice.specialist,
        [(voice.model, "plain"), (said.confidence, _TONES[said.confidence])],
        said.position,
        [
            ("Confidence", voice.note),
            ("Claims", said.claims),
            ("Evidence", said.evidence),
            ("Trade-offs", said.trade_offs),
            ("Risks", said.risks),
        ],
        folded=True,
    )
