"""What the buttons do. Each hands its form to the Python API, which has the last word."""

import re
from collections.abc import Mapping
from typing import cast, get_args

from pydantic import ValidationError

from council.clients.api import Council
from council.clients.run import Run
from council.clients.workspace.results import card_of
from council.clients.workspace.run_page import RunPage
from council.schemas.approval import ApprovalWord
from council.schemas.errors import CouncilError
from council.schemas.requests import Options
from council.schemas.scales import Decision
from council.schemas.verdict import DecisionEntry

Form = Mapping[str, str]


async def act(council: Council, page: RunPage, action: str, form: Form) -> Run:
    """Returns the run to show next. Work is detached, so that it outlives the workspace."""
    run = page.look.run
    match action:
        case "abort":
            await run.abort()
        case "resume":
            await run.resume(detach=True)
        case "retry":
            chair, options = form.get("chair", "").strip() or None, _options(run, form)
            return await council.retry(run, chair=chair, options=options, beside=True, detach=True)
        case "approve":
            answer, draft = form.get("answer"), form.get("round", "")
            if answer not in get_args(ApprovalWord) or not re.fullmatch("[0-9]{1,6}", draft):
                raise CouncilError("BAD_ARGS", "That answers no draft.", "Reload the page.")
            note = form.get("note", "").strip() or None
            await run.approve(cast(ApprovalWord, answer), note, draft=int(draft), detach=True)
        case "triage":
            await run.triage(_decisions(page, form))
        case _:
            raise CouncilError("NOT_FOUND", "There is no such action.", "Reload the page.")
    return run


def _options(run: Run, form: Form) -> Options | None:
    if not (ceiling := form.get("ceiling", "").strip().removeprefix("$")):
        return None
    try:
        return Options.model_validate({**dict(run.request.options), "max_cost": ceiling})
    except ValidationError:
        raise CouncilError(
            "BAD_ARGS", "The ceiling is not a positive amount.", "Give dollars, such as 2.50."
        ) from None


def _decisions(page: RunPage, form: Form) -> list[DecisionEntry]:
    """One answer covers a finding and its duplicates, and keeps what else was recorded of each."""
    if (decision := form.get("decision")) not in (known := get_args(Decision)):
        raise CouncilError("BAD_ARGS", "That is no decision.", f"Choose from {', '.join(known)}.")
    entries = []
    for member in card_of(page.review, form.get("finding", "")).members:
        name = member.finding.id
        earlier = dict(page.state.decisions.get(name, ()))
        note = form.get("note", "").strip() or earlier.get("note")
        changes = {"id": name, "decision": decision, "note": note}
        entries.append(DecisionEntry.model_validate(earlier | changes))
    return entries
