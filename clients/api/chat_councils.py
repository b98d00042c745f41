"""Puts a chat's last answer before a council, and brings the verdict back."""

from secrets import token_hex

from council.clients.api.chat import Chat
from council.clients.api.run import Run
from council.clients.orders import Review
from council.rules.chat.history import marked
from council.rules.losses.leg_losses import inherited
from council.rules.money.spend import format_dollars
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import File, Options
from council.schemas.runs import RunDocument


def review_of_last_answer(chat: Chat, models: list[str]) -> Review:
    """A run of its own, with what is left of the chat's ceiling."""
    answered = (turn for turn in chat.log.newest_first("ask") if any(r.text for r in turn.replies))
    if not (turn := next(answered, None)):
        raise CouncilError("BAD_ARGS", "There is no answer to review.", "Ask something first.")
    left = ceiling - chat.log.committed if (ceiling := chat.options.max_cost) else None
    if left is not None and left <= 0:
        message = f"The chat has used its ceiling of {format_dollars(ceiling or 0)}."
        raise CouncilError("COST_EXCEEDED", message, "Raise it with --max-cost.")
    answers = [marked(reply) for reply in turn.replies if reply.text]
    files = [File(name=f"answer {at}", text=text) for at, text in enumerate(answers, 1)]
    tree = chat.tree()
    return Review(
        files=[File(name="question", text=turn.said), *files],
        prompt="Review the answer to this question: is it right, complete and safe to act on?",
        models=models,
        options=Options(max_cost=left, gateway=chat.options.gateway),
        repo=tree.folder if tree else False,
        exclude=chat.log.narrowing.exclude,
        team=False,
        secrets="refuse" if chat.secrets == "refuse" else "redact",
        tag=f"chat {chat.id}",
        run_id=token_hex(5),
        write_folder=False,
    )


async def hear_of(chat: Chat, run: Run, end: RunDocument) -> tuple[str, list[Loss]]:
    """Tells the chat how its council ended. Returns the verdict, and what the chat has lost."""
    if end.error:
        has_failed = end.status == "failed"  # and was neither stopped nor refused
        lost = [_no_verdict(run.id, end.error.message)] if has_failed else []
        await chat.hear(run.id, f"Council {run.id} gave no verdict.", lost)
        return "", lost
    view, report = await run.view(), await run.verdict()
    theirs = [loss.what for loss in end.degrades if loss.kind == "degrade"]
    lost = [inherited(f"Council {run.id}", theirs)] if theirs else []
    chair = report.run.chair.synthesis if report.run and report.run.chair else ""
    lines = [*(f"Lost: {what}" for what in theirs), view.headline(), chair, *view.highlights()]
    verdict = "\n".join(filter(None, lines))
    try:
        await chat.hear(run.id, verdict, lost, is_verdict=True)
    except CouncilError as error:
        if error.code != "BAD_INPUT":
            raise
        lost.append(_no_verdict(run.id, "the chat's context has no room for it"))
        await chat.hear(run.id, verdict, lost)
    return verdict, lost


def _no_verdict(run_id: str, why: str) -> Loss:
    return Loss(
        kind="degrade",
        channel="no-verdict",
        what=f"The chat's models got no verdict from council {run_id}",
        why=why,
        effect="They go on as if that answer had not been reviewed.",
    )
