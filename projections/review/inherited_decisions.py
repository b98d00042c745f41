"""A retry's reused findings, and a round's carried ones, keep what people decided about them."""

from contextlib import suppress
from datetime import datetime

from council.projections.family import original_of, relatives
from council.projections.review.learning import decisions_of, subject_of
from council.rules.review.stages import DOSSIER
from council.schemas.dossier import Dossier
from council.schemas.events import ArtifactStored, Event, FindingDecided, stamp
from council.schemas.requests import Request, ReviewSpec
from council.schemas.rounds import Carried
from council.store.store import MissingText, Reader, Writer


def carried_decisions(writer: Writer, request: Request, now: datetime) -> list[Event]:
    """Those that came with the earlier round's findings, unless the run has its own by now."""
    if decisions_of(writer, request.run_id):
        return []
    carried = _carried(writer, request)
    subjects = {finding.id: subject_of(finding, "") for finding in carried.findings}
    return [
        FindingDecided(
            **stamp(request.run_id, now, "decision", number),
            decision=entry,
            subject=subjects[name],
            outcome=None,
            by=carried.deciders.get(name),
            carried=True,
        )
        for number, (name, entry) in enumerate(carried.decisions.items())
    ]


def _carried(reader: Reader, request: Request) -> Carried:
    if isinstance(request.spec, ReviewSpec) and request.spec.round:
        with suppress(MissingText):
            return Carried.model_validate_json(reader.text(request.spec.round.carried))
    return Carried()


def inherited_decisions(writer: Writer, request: Request, now: datetime) -> list[Event]:
    """Its family's latest on each of its findings, where it does not have that already."""
    lineage, family = original_of(request), [r.run_id for r in relatives(writer, request)]
    own = decisions_of(writer, request.run_id)
    made = (event for run in family for event in decisions_of(writer, run) if not event.carried)
    theirs = sorted(made, key=lambda event: event.ts)
    if not theirs:
        return []
    carried = {f.id: subject_of(f, lineage) for f in _carried(writer, request).findings}
    runs = {request.run_id, *(event.run_id for event in theirs)}
    subjects = {run: carried | _subjects(writer, run, lineage) for run in runs}
    ids = {subject: name for name, subject in subjects[request.run_id].items()}
    has = {event.subject: None if event.taken_back else event.decision for event in own}
    events: list[Event] = []
    for subject, event in {event.subject: event for event in theirs}.items():
        if subject not in ids:
            continue
        twin = subjects[event.run_id].get(event.decision.duplicate_of or "", "")
        entry = event.decision.model_copy(
            update={"id": ids[subject], "duplicate_of": ids.get(twin)}
        )
        if has.get(subject) != (None if event.taken_back else entry):
            when = stamp(request.run_id, now, "decision", len(own) + len(events))
            events.append(event.model_copy(update={**when, "decision": entry}))
    return events


def _subjects(reader: Reader, run_id: str, lineage: str) -> dict[str, str]:
    """By the ids that a run gave its findings."""
    for event in reader.events(run_id, ArtifactStored):
        if isinstance(event, ArtifactStored) and event.name == DOSSIER:
            with suppress(MissingText):
                entries = Dossier.model_validate_json(reader.text(event.text)).entries
                return {f.id: subject_of(f, lineage) for entry in entries for f in entry.findings}
    return {}
