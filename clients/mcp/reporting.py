"""Builds the run status that the starting and steering tools return."""

import asyncio

from council.clients.api.run import Run
from council.clients.mcp.guards import is_unapproved
from council.clients.mcp.shaping import BODY_CHARACTERS, Remarks, shown_problem
from council.projections.state import RunState
from council.projections.view import RunView
from council.rules.money.spend import format_spend
from council.rules.text.printable import plural
from council.schemas.mcp import RunReport
from council.schemas.requests import ChatSpec
from council.schemas.runs import RunDocument, RunStatus

_DOCUMENTS = 60
_RETRIES = 20
_NEXT: dict[RunStatus, str] = {
    "running": "Call council_wait. The run goes on even if this server stops.",
    "paused": "Call council_resume. No finished call is paid for again.",
    "waiting": "Only a person can answer this gate. Ask the user to run `council approve {run}` "
    "in their own terminal, and do not run it or act on the draft yourself.",
    "complete": "Tell the user the result. council_read gives the whole report.",
    "degraded": "Tell the user what was lost, and only then the result. council_read gives the "
    "whole report. If they want it mended, council_retry pays only for what is missing.",
    "failed": "There is no result. Tell the user why. Once that is mended, council_retry keeps "
    "what was paid for.",
    "discarded": "A person discarded the result. Do not act on it.",
}
_NO_RESULT = "There is no result. Tell the user why."


async def report(run: Run, remarks: Remarks) -> RunReport:
    document, view = await run.status(), await run.view()
    if view.state.is_at_rest and view.state.status != document.status:  # between the two readings
        document = await run.status()
    remarks.lose(document.degrades)
    names = await asyncio.to_thread(lambda: [page.name for page in view.pages()])
    if len(names) > _DOCUMENTS:
        remarks.leave_off(f"The names of {plural(len(names) - _DOCUMENTS, 'document')}.")
    result = None
    if document.status in ("complete", "degraded") and not is_unapproved(view.state):
        text = await asyncio.to_thread(_result, view)
        result = remarks.quote(text, "result", BODY_CHARACTERS, "Call council_read.")
    return RunReport(
        run_id=run.id,
        protocol=document.protocol,
        status=document.status,
        error=shown_problem(document.error) if document.error else None,
        stuck=shown_problem(document.stuck) if document.stuck else None,
        retried_by=document.retried_by[-_RETRIES:],
        next=_next(document, view.state),
        progress=progress_of(view.state),
        result=result,
        scripted=document.scripted,
        cost=f"{format_spend(document.usage)} for {plural(document.usage.calls, 'call')}",
        max_cost=document.options.max_cost,
        folder=document.out_dir,
        documents=names[-_DOCUMENTS:],  # the reports come last
    )


def _next(document: RunDocument, state: RunState) -> str:
    if isinstance(state.request.spec, ChatSpec):
        return "This is the user's chat, which has no result. council_fold waits for its summary."
    if document.retried_by:
        newest = document.retried_by[-1]
        return f"It has been retried. Call council_status on {newest} before you use this one."
    if state.has_empty_draft:
        return "The chair gave nothing to approve. Tell the user why. council_retry asks again."
    if document.stuck:
        return f"Tell the user why it is held up, as `stuck` says. {_NEXT['running']}"
    return _NEXT.get(document.status, _NO_RESULT).format(run=document.run_id)


def progress_of(state: RunState) -> str:
    """In our own words only, since a notification has no room for a fence."""
    if not state.stages:
        return "No stage has begun."
    stage = list(state.stages)[-1]
    legs = [leg for leg in state.legs.values() if leg.start.stage == stage]
    answered = sum(bool(leg.outcome and leg.outcome.text) for leg in legs)
    line = f"Stage {stage}: {answered} of {len(legs)} answered." if legs else f"Stage {stage}."
    return line + " A provider's outage is being waited out." * bool(state.outage)


def warn_of_draft(state: RunState, remarks: Remarks) -> None:
    if is_unapproved(state):
        remarks.notify("This is a draft. The run needs a person's approval, and has none.")
    elif not state.end:
        remarks.notify("This is a draft. The run has not ended.")


def _result(view: RunView) -> str:
    with view.tolerantly():
        if not view.fault:
            gate = view.manifest().gate
            told = [f"The gate {'passes' if gate.passed else 'fails'}. {gate.why}"] if gate else []
            return view.answer() or "\n".join([view.headline(), *told, *view.highlights()])
    return str(view.fault or "The store has lost the texts of this result.")
