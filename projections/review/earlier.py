"""Finds the review that a round goes on from, and reads what that one left."""

from collections.abc import Iterator
from datetime import datetime

from council.projections.review.learning import subject_of
from council.projections.review.view import ReviewView
from council.projections.run_list import find_kept_run
from council.projections.views import open_view
from council.rules.review.coverage import coverage_of
from council.rules.review.next_round import EarlierRound
from council.rules.scoring.verdict import build_verdict
from council.schemas.errors import CouncilError
from council.schemas.events import FindingDecided, RunStarted
from council.schemas.requests import Request, ReviewSpec
from council.store.store import Store

_RECENT_RUNS = 20_000


def runs_of_branch(store: Store, branch: str) -> Iterator[Request]:
    """Newest first, where a retry is as old as the run that it retries."""
    with store.read() as reader:
        starts = reader.newest(RunStarted, f'"branch":"{branch}"', among=_RECENT_RUNS)
        kept = [start for start in starts if not reader.removal(start.run_id)]
    requests = (start.request for start in kept if isinstance(start, RunStarted))
    return iter(sorted(requests, key=lambda each: (_asked_at(each), each.created_at), reverse=True))


def _asked_at(request: Request) -> datetime:
    return request.first_asked_at or request.created_at


def last_review(store: Store, branch: str, but: str | None = None) -> ReviewView | None:
    """The newest that a round can go on from."""
    names = (request.run_id for request in runs_of_branch(store, branch) if request.run_id != but)
    views = (open_view(store, name) for name in names)
    return next((v for v in views if isinstance(v, ReviewView) and not _unfit(v)), None)


def named_review(store: Store, name: str) -> ReviewView:
    run_id = store.look(find_kept_run, name)
    if not isinstance(view := open_view(store, run_id), ReviewView):
        raise CouncilError("BAD_ARGS", f"Run {run_id} is no review.", "Give --since a review.")
    if unfit := _unfit(view):
        raise CouncilError("BAD_ARGS", f"Run {run_id} {unfit[0]}.", unfit[1])
    return view


def _unfit(view: ReviewView) -> tuple[str, str] | None:
    request, other = view.request, "Name another run, or drop --since."
    if request.scripted or request.settings(ReviewSpec).intent == "task":
        return "was scripted" if request.scripted else "is a task, and no review", other
    if not view.state.end:
        return (
            f"has not ended: it is {view.state.status}",
            f"See `council status {request.run_id}`.",
        )
    if view.state.status == "discarded":
        return "was discarded", other
    if not view.is_tallied:
        return "has no tallied findings", f"Mend it with `council retry {request.run_id}`. {other}"
    return None


def earlier_round(store: Store, view: ReviewView) -> EarlierRound:
    """With the latest decision on each finding, in whichever round or retry it was made."""
    subjects = {finding.id: subject_of(finding, view.lineage) for finding in view.tally.findings}
    ids = {subject: name for name, subject in subjects.items()}
    decisions, facts = dict(view.state.decisions), view.verdict.run
    assert facts
    deciders = dict(facts.deciders)
    changed_in = {f.id: f.earlier.changed_in for f in view.tally.findings if f.earlier}
    for event in store.events(None, FindingDecided):
        assert isinstance(event, FindingDecided)
        name = ids.get(event.subject)
        if name and event.ts > _asked_at(view.request) and not event.carried:
            if _has_lapsed(store, event, changed_in.get(name, 0)):
                continue
            own = {} if event.run_id == view.request.run_id else {"duplicate_of": None}
            decisions[name] = event.decision.model_copy(update={"id": name, **own})
            deciders[name] = event.by or ""
            if event.taken_back:
                del decisions[name]
    facts = facts.model_copy(update={"deciders": deciders})
    later = view.request.settings(ReviewSpec).round
    models = [*view.state.routes, *(route.model_id for route in view.state.routes.values())]
    return EarlierRound(
        verdict=build_verdict(view.tally, list(decisions.values()), facts),
        material=view.context.material,
        coverage=coverage_of(view.context),
        subjects=subjects,
        models=list(dict.fromkeys([*(later.models if later else ()), *models])),
    )


def _has_lapsed(store: Store, event: FindingDecided, changed_in: int) -> bool:
    """It denies the code as a round saw it, which has changed since."""
    if not changed_in or event.taken_back or event.decision.decision != "denied":
        return False
    starts = store.events(event.run_id, RunStarted)
    rounds = (s.request.settings(ReviewSpec).round for s in starts if isinstance(s, RunStarted))
    return next((later.number for later in rounds if later), 1) < changed_in
