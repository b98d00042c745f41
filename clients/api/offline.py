"""Work on documents alone, with no engine and no model."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from council.clients.api.documents import MAX_DOCUMENT_BYTES, parse_document, read_document
from council.clients.api.people import person
from council.inputs.material import name_of, read_text
from council.projections.folder import owner_of
from council.projections.review import learning
from council.projections.review.view import ReviewView
from council.projections.views import open_view
from council.rules.review.contracts import RULING
from council.rules.scoring import ledger, model_stats, tally, verdict
from council.rules.scoring.weights import learn_weights
from council.rules.text.hashing import text_hash
from council.schemas.asks import Terms
from council.schemas.errors import CouncilError
from council.schemas.events import RunStarted
from council.schemas.ledger import LedgerRow, Stats
from council.schemas.scales import SCALES
from council.schemas.tally import Tally, TallyInput
from council.schemas.verdict import ChairReport, DecisionEntry, RunFacts, RunRecord, Verdict
from council.store.store import Store


def read_decisions(path: str | Path) -> list[DecisionEntry]:
    return read_document(path, list[DecisionEntry], "a list of decisions")


def count(store: Store, path: str | Path, *, keep: bool = True) -> Tally:
    """An input that records no weights gets today's. With `keep`, the ledger takes its rows."""
    given = read_document(path, TallyInput, "a tally input")
    if given.weights is None:
        weights = learn_weights(learning.outcomes(store))
        given = given.model_copy(update={"weights": weights or None})
    counted = tally.tally(given)
    if keep and not _own_run(store, counted):  # a run of ours has given the ledger its rows
        learning.record_rows(store, counted.meta.run_id, ledger.ledger_rows(counted), _now())
    return counted


def judge(store: Store, path: str | Path, decisions: Sequence[DecisionEntry]) -> Verdict:
    """The verdict on a tally file. The decisions are stored, and teach the judge weights."""
    counted = read_document(path, Tally, "a tally")
    verdict.build_verdict(counted, decisions)  # refuses bad ones before any is stored
    if own := _own_run(store, counted):
        own.triage(store, decisions, _now(), by=person())
        own = _own_run(store, counted) or own
        return verdict.build_verdict(counted, list(own.state.decisions.values()), own.verdict.run)
    facts = _facts_beside(Path(path).parent, counted)
    result = verdict.build_verdict(counted, decisions, facts)
    learning.record_decisions(
        store, counted, decisions, _now(), teaches=not (facts and facts.scripted)
    )
    return result


def stats(store: Store, newest: int | None = None) -> Stats:
    """With `newest`, of only that many reviews. The weights are still those in use."""
    rows, outcomes = learning.ledger(store, newest), learning.outcomes(store)
    weights = learn_weights(outcomes)
    if newest and learning.has_more_than(store, newest):
        runs = {row.run_id for row in rows}
        outcomes = [outcome for outcome in outcomes if outcome.run_id in runs]
    return model_stats.stats(rows, outcomes, weights)


def import_ledger(store: Store, path: str | Path) -> tuple[int, list[str]]:
    """Returns how many runs were new or changed, and why each skipped line was skipped."""
    runs: dict[str, dict[tuple[str, str | None], LedgerRow]] = defaultdict(dict)
    skipped, repeats = [], defaultdict[str, int](int)
    for number, line in enumerate(read_text(path, MAX_DOCUMENT_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = parse_document(line, f"Line {number}", LedgerRow, "a ledger row")
        except CouncilError as error:
            skipped.append(error.message)
            continue
        # A row with no run id counts alone, under a name that a second import gives it again.
        content = text_hash(row.model_dump_json())[:16]
        repeats[content] += 1
        run_id = row.run_id or f"imported-{content}-{repeats[content]}"
        runs[run_id][row.model, row.resolved_model] = row
    if not runs:
        cause = skipped[0] if skipped else "It is empty."
        raise CouncilError(
            "BAD_INPUT", f"{name_of(path)} has no ledger rows. {cause}", "Give a JSON Lines ledger."
        )
    changed = sum(
        learning.record_rows(store, run_id, list(rows.values()), _now())
        for run_id, rows in runs.items()
        if not store.events(run_id, RunStarted)
    )
    return changed, skipped


def _own_run(store: Store, counted: Tally) -> ReviewView | None:
    run_id = counted.meta.run_id
    view = open_view(store, run_id) if store.events(run_id, RunStarted) else None
    return view if isinstance(view, ReviewView) else None


def _facts_beside(folder: Path, counted: Tally) -> RunFacts | None:
    """The chair's verdict and the losses, from files beside a tally, but only from the same run."""
    run_id, facts = counted.meta.run_id, None
    with suppress(CouncilError):
        earlier = read_document(folder / "verdict.json", Verdict, "a verdict")
        facts = verdict.facts_of(earlier) if earlier.run_id == run_id else None
    if (facts and facts.chair) or owner_of(folder) != run_id:
        return facts
    with suppress(CouncilError):
        record = read_document(folder / "run.json", RunRecord, "a run")
        degraded = any(loss.kind == "degrade" for loss in record.degrades)
        facts = facts or RunFacts(
            status="degraded" if degraded else "complete", degrades=record.degrades
        )
        scale = SCALES[counted.meta.intent or "review"]
        terms: Terms = {
            "known": [finding.id for finding in counted.findings],
            "verdicts": list(scale.values),
        }
        if ruling := RULING.read(read_text(folder / "chair-output.md"), terms).value:
            said = {"model": counted.meta.chair or "", **ruling.model_dump(exclude={"prose"})}
            facts = facts.model_copy(update={"chair": ChairReport.model_validate(said)})
    return facts


def _now() -> datetime:
    return datetime.now(UTC)
