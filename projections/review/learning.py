"""The ledger and people's decisions, as projections: nothing is ever counted twice."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from string import ascii_uppercase

from council.rules.scoring.ledger import outcome_of
from council.rules.scoring.votes import raiser_of
from council.rules.text.hashing import text_hash
from council.schemas.events import FindingDecided, LedgerRecorded, stamp
from council.schemas.ledger import LedgerRow, Outcome
from council.schemas.tally import RaisedFinding, Tally
from council.schemas.verdict import DecisionEntry
from council.store.store import Reader, Store


def ledger(store: Store, newest: int | None = None) -> list[LedgerRow]:
    """With `newest`, of only that many tallies."""
    latest: dict[str, LedgerRecorded] = {}
    with store.read() as reader:
        after = reader.seq_before_newest(LedgerRecorded, newest) if newest else 0
        events = reader.events_after(None, after, LedgerRecorded)
    for _, event in events:
        assert isinstance(event, LedgerRecorded)
        if event.lineage not in latest or event.ts >= latest[event.lineage].ts:
            latest[event.lineage] = event
    return [row for event in latest.values() for row in event.rows]


def has_more_than(store: Store, tallies: int) -> bool:
    with store.read() as reader:
        return bool(reader.seq_before_newest(LedgerRecorded, tallies))


def decisions_of(reader: Reader, run_id: str | None) -> list[FindingDecided]:
    return [e for e in reader.events(run_id, FindingDecided) if isinstance(e, FindingDecided)]


def outcomes(store: Store) -> list[Outcome]:
    latest = {e.subject: e.outcome for e in store.look(decisions_of, None) if not e.carried}
    return [outcome for outcome in latest.values() if outcome]


def record_rows(store: Store, run_id: str, rows: Sequence[LedgerRow], now: datetime) -> bool:
    """Rows from a file replace that run's earlier ones. Returns whether anything changed."""
    with store.write(run_id) as writer:
        earlier = [
            e for e in writer.events(run_id, LedgerRecorded) if isinstance(e, LedgerRecorded)
        ]
        if (earlier[-1].rows if earlier else []) == list(rows):
            return False
        when = stamp(run_id, now, "ledger", len(earlier))
        return bool(writer.append([LedgerRecorded(**when, lineage=run_id, rows=list(rows))]))


def record_decisions(
    store: Store,
    tally: Tally,
    decisions: Sequence[DecisionEntry],
    now: datetime,
    *,
    lineage: str | None = None,
    teaches: bool = True,
    judges: Mapping[str, str] = {},
    raisers: Mapping[str, str] = {},
    by: str | None = None,
) -> int:
    """Stores those that change something, and says how many did.

    `judges` and `raisers` name the models that stood in for seats.
    """
    run_id = tally.meta.run_id
    findings = {finding.id: finding for finding in tally.findings}
    with store.write(run_id) as writer:
        earlier = decisions_of(writer, run_id)
        standing = {e.decision.id: None if e.taken_back else e.decision for e in earlier}
        changed = [entry for entry in decisions if standing.get(entry.id) != entry]
        for number, entry in enumerate(changed, len(earlier)):
            outcome, finding = outcome_of(tally, entry.id, entry.decision), findings[entry.id]
            event = FindingDecided(
                **stamp(run_id, now, "decision", number),
                decision=entry,
                subject=subject_of(finding, lineage or run_id),
                outcome=_credited(outcome, judges, raisers) if outcome and teaches else None,
                by=by,
            )
            writer.append([event])
    return len(changed)


def subject_of(finding: RaisedFinding, lineage: str) -> str:
    """A retry may deal the same finding another letter, so its id cannot name it."""
    if finding.earlier:
        return finding.earlier.subject
    place = finding.id.lstrip(ascii_uppercase) if finding.claim else finding.id
    claim = finding.original_claim or finding.claim
    return text_hash(f"{lineage}\n{raiser_of(finding)}\n{place}\n{claim}")


def take_back(store: Store, run_id: str, findings: Sequence[str], now: datetime) -> int:
    """Makes these findings undecided again, and says how many had a decision."""
    with store.write(run_id) as writer:
        earlier = decisions_of(writer, run_id)
        latest = {event.decision.id: event for event in earlier}
        standing = [e for name, e in latest.items() if name in findings and not e.taken_back]
        for number, event in enumerate(standing, len(earlier)):
            undone = {"taken_back": True, "outcome": None, "carried": None}
            writer.append(
                [event.model_copy(update=undone | stamp(run_id, now, "decision", number))]
            )
    return len(standing)


def _credited(outcome: Outcome, judges: Mapping[str, str], raisers: Mapping[str, str]) -> Outcome:
    votes = [v.model_copy(update={"judge": judges.get(v.judge, v.judge)}) for v in outcome.votes]
    raiser = raisers.get(outcome.raiser or "", outcome.raiser)
    return outcome.model_copy(update={"votes": votes, "raiser": raiser})
