"""The documents of a review or a task."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from council.projections.family import original_of
from council.projections.legs import leg_rows, run_stats
from council.projections.reports.review_notices import contradictions
from council.projections.reports.rounds import PROGRESS, progress_summary
from council.projections.review import learning
from council.projections.view import REPORT, Page, RunView, as_json
from council.rules.models.seats import slug
from council.rules.places.place import show_whereabouts
from council.rules.review import stages
from council.rules.review.chair import gate_facts, round_facts
from council.rules.review.counting import meta_of
from council.rules.review.debate import latest_tally, summarise_debate
from council.rules.review.fixes import usable_fix
from council.rules.scoring.evidence import evidence_mark
from council.rules.scoring.ledger import ledger_rows
from council.rules.scoring.standing import gravest_first, is_standing, must_fix
from council.rules.scoring.tally import tally
from council.rules.scoring.verdict import build_verdict
from council.rules.text.printable import one_line, some
from council.schemas.dossier import Dossier
from council.schemas.errors import CouncilError, Exit
from council.schemas.events import Event, LedgerRecorded, stamp
from council.schemas.requests import ReviewSpec
from council.schemas.rounds import ReviewSource
from council.schemas.runs import DebateDocument
from council.schemas.scales import SCALES
from council.schemas.tally import Tally, TallyInput
from council.schemas.verdict import DecisionEntry, RunFacts, Verdict
from council.store.store import Store

_TOP_FINDINGS = 5


class ReviewView(RunView):
    FILES = (
        *("tally*.json", "debate.json", "verdict.json", "briefing-*.md", "review-*.md"),
        *("bundle-*.md", "judge-*.md", "rebuttal-*.md", "revote-*.md", "chair-*.md"),
        "recheck-*.md",
    )

    def own_pages(self) -> Iterator[Page]:
        context, state = self.context, self.state
        briefed = state.legs_of(stages.REVIEWS)
        plain = next((leg for leg in briefed if leg.start.role == "seat"), None)
        first = (plain or briefed[0]).start.seat if briefed else None
        for leg in briefed:
            if leg.start.seat == first:
                part = slug(leg.start.leg.removeprefix(first))
                yield self.packet(f"briefing-stage1{'-' * bool(part)}{part}.md", leg)
            if leg.start.role != "seat":
                yield self.packet(f"briefing-stage1-{slug(leg.start.leg)}.md", leg)
        yield from self.transcripts(stages.REVIEWS, "review-{}.md")
        if context.has(stages.BUNDLE):
            yield Page(
                "bundle-stage2.md", lambda: context.artifact_text(stages.BUNDLE) + "\n", True
            )
        yield from self.transcripts(stages.JUDGING, "judge-{}.md")
        yield from self.transcripts(stages.RECHECK, "recheck-{}.md")
        yield from self.transcripts(stages.DEFENCE, "rebuttal-{}.md")
        yield from self.transcripts(stages.REVOTE, "revote-{}.md")
        if context.has(stages.PROVISIONAL_TALLY):
            yield Page("tally-provisional.json", self._provisional, settled=True)
        if context.has(stages.FINAL_TALLY):
            yield Page("debate.json", lambda: as_json(self._debate()), settled=True)
        for leg in state.legs_of(stages.CHAIR):
            yield self.packet("chair-packet.md", leg)
        yield from self.transcripts(stages.CHAIR, "chair-output.md")
        if self.is_tallied:
            yield Page("tally-input.json", self._tally_input)
            yield Page("tally.json", lambda: as_json(self.tally))
        if self.is_tallied and state.end:
            yield Page("verdict.json", lambda: as_json(self.verdict))
        if self.is_tallied or state.end:
            from council.projections.reports.review import render_html, render_markdown

            yield Page("report.md", lambda: render_markdown(self.verdict))
            yield Page(REPORT, lambda: render_html(self.verdict))

    def own_facts(self) -> dict[str, Any]:
        spec, seats = self.context.settings(ReviewSpec), self.request.seats
        critic = next((seat for seat in seats if seat.role == "critic"), None)
        return {
            "intent": "task" if spec.intent == "task" else None,
            "label_map": {entry.label: entry.author for entry in self._dossier.entries} or None,
            "critic": critic and critic.alias,
            "critic_seat": critic and critic.id,
            "lenses": [seat.lens for seat in seats if seat.lens] or None,
            "debate": summarise_debate(self.context) if spec.debate else None,
            "round": round_facts(spec),
            **(self._gate_facts() if spec.fail_on != "none" else {}),
        }

    def _gate_facts(self) -> dict[str, Any]:
        """People's decisions can open or close the gate after the run has ended."""
        end = self.state.end
        if not (end and not end.error and self.is_tallied and (gate := self.verdict.gate)):
            return {}
        passed = Exit.DEGRADED if end.status == "degraded" else Exit.COMPLETE
        return {"gate": gate, "exit_code": passed if gate.passed else Exit.GATE_FAILED}

    def closing_events(self) -> list[Event]:
        if not (self.state.end and self.is_tallied) or self.request.scripted:
            return []
        if self.context.settings(ReviewSpec).is_unchanged:
            return []
        paid = run_stats(self.state, as_first_paid=True)
        stood_in = self.stand_ins(stages.REVIEWS)
        rows = [
            row.model_copy(update={"model": stood_in.get(row.model, row.model)})
            for row in ledger_rows(self.tally.model_copy(update={"run_stats": paid}))
        ]
        when = stamp(self.request.run_id, self.state.end.ts, "ledger")
        return [LedgerRecorded(**when, lineage=self.lineage, rows=rows)] if rows else []

    def headline(self) -> str:
        word = SCALES[self.context.settings(ReviewSpec).intent].keyword.capitalize()
        return f"{word}: {self.verdict.overall_verdict or 'none'}"

    def highlights(self) -> list[str]:
        if not self.is_tallied:
            return []
        verdict = self.verdict
        lines = [f"Beware: {n.what}" for n in contradictions(verdict) if n.level == "alarm"]
        lines += [summary] if (summary := progress_summary(verdict)) else []
        urgent = {group.lead.id for group in must_fix(verdict)}
        groups = [group for group in gravest_first(verdict) if is_standing(group.lead)]
        for group in groups[:_TOP_FINDINGS]:
            lead, place = group.lead, show_whereabouts(group.lead)
            marks = f"{lead.severity}, {lead.tier}{', unverified' * bool(lead.unverified)}"
            marks += f", {mark}" if (mark := evidence_mark(lead)) else ""
            marks += ", must fix" * (lead.id in urgent)
            marks += f", {PROGRESS[lead.progress]}" if lead.progress else ""
            marks += ", has a fix" * any(map(usable_fix, group.members))
            where = f" ({place})" if place else ""
            lines.append(f"{group.name} [{marks}] {one_line(lead.claim or '', 200)}{where}")
        if rest := groups[_TOP_FINDINGS:]:
            more = [group.name for group in rest if group.lead.id in urgent]
            among = f" (must fix: {some(more)})" if more else ""
            lines.append(f"… and {len(rest)} more in the report{among}")
        return lines

    def triage(
        self,
        store: Store,
        decisions: Sequence[DecisionEntry],
        now: datetime,
        undo: Sequence[str] = (),
        by: str | None = None,
    ) -> int:
        """Stores a person's decisions, and says how many changed anything."""
        if not (self.is_tallied and self.state.end):
            raise CouncilError(
                "BAD_ARGS",
                f"Run {self.request.run_id} has no tallied findings to decide on.",
                "Mend it with `council retry`." if self.state.end else "Wait for it to end.",
            )
        # Duplicates are shown as A1+B2, and may be named so.
        decisions = [d.model_copy(update={"id": i}) for d in decisions for i in d.id.split("+")]
        undo = [name for names in undo for name in names.split("+") if name]
        build_verdict(self.tally, decisions)  # refuses bad ones before any is stored
        if unknown := sorted(set(undo) - {finding.id for finding in self.tally.findings}):
            message = f"Run {self.request.run_id} has no finding {one_line(unknown[0], 60)!r}."
            raise CouncilError("BAD_INPUT", message, "Use the ids in this run's report.")
        undone = learning.take_back(store, self.request.run_id, undo, now) if undo else 0
        return undone + learning.record_decisions(
            store,
            self.tally,
            decisions,
            now,
            lineage=self.lineage,
            teaches=not self.request.scripted,
            judges=self.stand_ins(stages.JUDGING),
            raisers=self.stand_ins(stages.REVIEWS),
            by=by,
        )

    @property
    def lineage(self) -> str:
        """A retry goes on with the run that it retries, so the two count once."""
        return original_of(self.request)

    @cached_property
    def source(self) -> ReviewSource | None:
        name = self.context.settings(ReviewSpec).source
        return ReviewSource.model_validate_json(self.context.text(name)) if name else None

    @property
    def is_tallied(self) -> bool:
        return self.context.has(stages.TALLY)

    def stand_ins(self, stage: str) -> dict[str, str]:
        """Who earns the credit for a seat's work in a stage, where a fallback did it."""
        return {
            o.seat: o.model for o in self.context.outcomes(stage) if o.text and o.model != o.seat
        }

    @cached_property
    def tally(self) -> Tally:
        """The one that the chair saw, with every call made since."""
        if self.is_tallied:
            counted = latest_tally(self.context)
        else:
            findings = [finding for entry in self._dossier.entries for finding in entry.findings]
            counted = tally(
                TallyInput(meta=meta_of(self.context), findings=findings, adjudications=[])
            )
        return counted.model_copy(update={"run_stats": run_stats(self.state)})

    @cached_property
    def verdict(self) -> Verdict:
        state, request, end = self.state, self.request, self.state.end
        known = gate_facts(self.context)
        chair = known.chair
        if chair and state.status == "discarded":
            chair = chair.model_copy(update={"verdict": None})
        facts = RunFacts(
            title=self.title,
            status=self.shown_status,
            approvals=self.approvals(),
            error=end.error if end else None,
            scripted=request.scripted,
            chair=chair,
            degrades=state.losses,
            seats=request.seats,
            critic=next((seat.id for seat in request.seats if seat.role == "critic"), None),
            label_map={entry.label: entry.author for entry in self._dossier.entries},
            overalls={
                entry.author: entry.overall for entry in self._dossier.entries if not entry.part
            },
            legs=leg_rows(state),
            usage=state.spend,
            max_cost=request.options.max_cost,
            started_at=request.created_at,
            ended_at=end.ts if end else None,
            retry_of=next(iter(request.ancestors), None),
            fail_on=known.fail_on if end else None,
            round=known.round,
            coverage=known.coverage if self.is_tallied else [],
            deciders={name: by for name in state.decisions if (by := state.deciders.get(name))},
        )
        # A round brings decisions with it, on findings that it has only from its tally on.
        decisions = list(state.decisions.values()) if self.is_tallied else []
        return build_verdict(self.tally, decisions, facts)

    @cached_property
    def _dossier(self) -> Dossier:
        if self.context.has(stages.DOSSIER):
            return self.context.artifact(stages.DOSSIER, Dossier)
        return Dossier(entries=[])

    def _tally_input(self) -> str:
        counted = TallyInput.model_validate_json(self.context.artifact_text(stages.TALLY_INPUT))
        return as_json(counted.model_copy(update={"run_stats": self.tally.run_stats}))

    def _provisional(self) -> str:
        return as_json(self.context.artifact(stages.PROVISIONAL_TALLY, Tally))

    def _debate(self) -> DebateDocument:
        return DebateDocument(
            run_id=self.request.run_id,
            summary=summarise_debate(self.context),
            findings=[finding for finding in self.tally.findings if finding.debate],
        )
