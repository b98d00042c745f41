"""Handles the buttons, by passing each form to the Python API."""

import asyncio
import re
from collections.abc import Mapping
from typing import cast, get_args

from pydantic import ValidationError

from council.clients.api.council import Council
from council.clients.api.run import Run
from council.clients.orders import NewChat
from council.clients.workspace.results import card_of
from council.clients.workspace.run_page import RunPage
from council.projections.review.earlier import runs_of_branch
from council.schemas.approval import ApprovalWord
from council.schemas.errors import CouncilError
from council.schemas.events import FindingDecided
from council.schemas.requests import Options, ReviewSpec
from council.schemas.scales import Decision
from council.schemas.verdict import DecisionEntry

Form = Mapping[str, str]
TRIAGE = ("triage", "note", "undo", "restore")
_KEY_HINT = (
    "Store the key with `council key PROVIDER`, or add the provider with `council provider add`, "
    "and try again. A variable that you export reaches the workspace only when it is restarted."
)


async def act(council: Council, page: RunPage, action: str, form: Form) -> str:
    """Returns the id of the run to show next."""
    run = page.look.run
    if action in TRIAGE:
        await _triage(page, action, form)
    elif action == "apply":
        await run.apply()
    elif action == "abort":
        await run.abort()
    else:
        try:
            # Config and stored keys are read anew, since either may have changed by now.
            async with Council(council.session.settings.started_with) as today:
                if action == "ask":
                    return await _ask_about(today, page, form)
                return await _go_on(today, await today.attach(run.id), action, form)
        except CouncilError as error:
            if error.code != "MISSING_KEY" or not run.deployment.HAS_KEYS:
                raise
            raise CouncilError(error.code, error.message, _KEY_HINT) from None
    return run.id


async def _ask_about(council: Council, page: RunPage, form: Form) -> str:
    anchor = form.get("finding", "")
    entry = next(each for each in card_of(page.review, anchor).members if each.anchor == anchor)
    order = NewChat(about=page.run_id, finding=entry.finding.id, repo=False)
    return (await council.chat(order)).id


async def _go_on(council: Council, run: Run, action: str, form: Form) -> str:
    """Work is detached, so that it outlives the workspace."""
    match action:
        case "resume":
            raised = _options(run, form)
            await run.resume(detach=True, max_cost=raised.max_cost if raised else None)
        case "retry":
            return (await _retry(council, run, form)).id
        case "round":
            return (await _next_round(council, run)).id
        case "approve":
            answer, draft = form.get("answer"), form.get("round", "")
            if answer not in get_args(ApprovalWord) or not re.fullmatch("[0-9]{1,6}", draft):
                raise CouncilError("BAD_ARGS", "That answers no draft.", "Reload the page.")
            note = form.get("note", "").strip() or None
            await run.approve(cast(ApprovalWord, answer), note, draft=int(draft), detach=True)
        case _:
            raise CouncilError("NOT_FOUND", "There is no such action.", "Reload the page.")
    return run.id


async def _retry(council: Council, run: Run, form: Form) -> Run:
    """While a retry with the same chair and ceiling is under way, a second press leads to it."""
    chair, options = form.get("chair", "").strip() or None, _options(run, form)
    asked = chair or run.request.chair, (options or run.request.options).max_cost
    for run_id in (await run.status()).retried_by:
        earlier = await council.attach(run_id)
        same = (earlier.request.chair, earlier.request.options.max_cost) == asked
        if same and not earlier.is_at_rest:
            return earlier
    return await council.retry(run, chair=chair, options=options, beside=True, detach=True)


async def _next_round(council: Council, run: Run) -> Run:
    """While one is under way, a second press leads to it."""
    branch = getattr(run.request.spec, "branch", None) or ""
    for other in await asyncio.to_thread(runs_of_branch, council.session.store, branch):
        later = other.settings(ReviewSpec).round
        if later and later.since == run.id:
            if not (started := await council.attach(other.run_id)).is_at_rest:
                return started
            break
    return await council.next_round(run, detach=True)


def _options(run: Run, form: Form) -> Options | None:
    if not (ceiling := form.get("ceiling", "").strip().removeprefix("$")):
        return None
    try:
        return Options.model_validate({**dict(run.request.options), "max_cost": ceiling})
    except ValidationError:
        raise CouncilError(
            "BAD_ARGS", "The ceiling is not a positive amount.", "Give dollars, such as 2.50."
        ) from None


async def _triage(page: RunPage, action: str, form: Form) -> None:
    """One answer covers a finding and its duplicates, and keeps whatever the form leaves out."""
    run, decided = page.look.run, page.state.decisions
    names = [member.finding.id for member in card_of(page.review, form.get("finding", "")).members]
    changes = {"note": form["note"].strip() or None} if "note" in form else {}
    if action == "undo":
        await run.triage([], undo=names)
        return
    if action == "restore":
        then = _decisions_after(page, form.get("changes", ""))
        gone = [name for name in names if name not in then]
        await run.triage([then[name] for name in names if name in then], undo=gone)
        return
    if action == "note":
        if not (names := [name for name in names if name in decided]):
            hint = "Accept, deny, modify or defer it."
            raise CouncilError("BAD_ARGS", "A note is saved with a decision.", hint)
    elif form.get("decision") in (known := get_args(Decision)):
        changes["decision"] = form["decision"]
    else:
        raise CouncilError("BAD_ARGS", "That is no decision.", f"Choose from {', '.join(known)}.")
    entries = [{**dict(decided.get(name, ())), "id": name, **changes} for name in names]
    await run.triage([DecisionEntry.model_validate(entry) for entry in entries])


def decision_changes(page: RunPage) -> list[FindingDecided]:
    return [event for event in page.state.events if isinstance(event, FindingDecided)]


def _decisions_after(page: RunPage, count: str) -> dict[str, DecisionEntry]:
    """From the record, since the page shows duplicates as one, and may be blind."""
    if not re.fullmatch("[0-9]{1,9}", count):
        raise CouncilError("BAD_ARGS", "There is nothing to undo.", "Reload the page.")
    latest = {event.decision.id: event for event in decision_changes(page)[: int(count)]}
    return {name: event.decision for name, event in latest.items() if not event.taken_back}
