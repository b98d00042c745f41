"""Puts a chat's last answer before a council, and brings the verdict back."""

from secrets import token_hex

from council.clients.api.chat import Chat
from council.clients.api.chat_messages import another_window, ways_to_end
from council.clients.api.council import Council
from council.clients.api.run import Run
from council.clients.orders import Review
from council.projections.view import RunView
from council.rules.chat.history import marked
from council.rules.losses.leg_losses import NO_VERDICT, inherited, what_was_lost
from council.rules.models.aliases import GGUF
from council.rules.money.spend import format_dollars
from council.rules.text.printable import one_line
from council.schemas.chat import ChatTurn
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import File, Options
from council.schemas.runs import RunDocument
from council.schemas.verdict import Verdict

_PASSED_ON = {
    *("timeout_seconds", "backstop_seconds", "patience_seconds"),
    *("max_output_tokens", "max_turns", "gateway"),
}


async def convene(council: Council, chat: Chat, models: list[str]) -> Run:
    order, seen = _review_of_last_answer(chat, models), chat.log.count
    run_id = order.run_id or ""

    async def announce() -> None:
        await chat.log.refresh()
        if chat.log.count != seen:
            raise another_window()
        if _left(chat) != order.options.max_cost:
            message = "An earlier council has spent more of the chat's ceiling meanwhile."
            raise CouncilError("BAD_ARGS", message, "Send /council again once it has ended.")
        await chat.note(f"Convening council {run_id}.", council=run_id)

    routes = chat.log.request.earlier_routes | chat.log.routes
    try:
        run = await council.start(order, earlier_routes=routes, before_storing=announce)
    except CouncilError:
        if run_id in chat.log.awaited_councils:
            await tell_no_verdict(chat, run_id, None)
        raise
    await chat.log.refresh()
    if run_id not in chat.log.awaited_councils:
        await run.abort()  # it was so slow to store that another window gave it up
    return run


def check_may_go_on(chat: Chat, run_id: str) -> None:
    """A council keeps the ceiling that it was given, though the chat's is lowered."""
    was, now = chat.log.convening(run_id).options.max_cost, chat.options.max_cost
    if now and (not was or now < was) and run_id in chat.log.unended_councils:
        message = (
            f"Council {run_id} may spend more than the chat's new ceiling, so the chat does not "
            "resume it. If it is still running, it goes on spending."
        )
        raise CouncilError("COST_EXCEEDED", message, ways_to_end(run_id))


def _review_of_last_answer(chat: Chat, models: list[str]) -> Review:
    """A run of its own, with what is left of the chat's ceiling."""
    turn = _last_answered(chat, chat.log.count)
    if (left := _left(chat)) is not None and left <= 0:
        message = f"The chat has used its ceiling of {format_dollars(chat.options.max_cost or 0)}."
        raise CouncilError("COST_EXCEEDED", message, "Raise it with --max-cost.")
    answers = [marked(reply) for reply in turn.replies if reply.text]
    files = [File(name=f"answer {at}", text=text) for at, text in enumerate(answers, 1)]
    tree = chat.tree()
    paths = {name: path for name, path in chat.options.aliases.items() if name.startswith(GGUF)}
    given = chat.options.model_dump(include=_PASSED_ON, exclude_defaults=True, by_alias=False)
    return Review(
        files=[File(name="question", text=turn.said), *files],
        prompt="Review the answer to this question: is it right, complete and safe to act on?",
        models=models,
        options=Options(max_cost=left, aliases=paths, **given),
        repo=tree.folder if tree else False,
        exclude=chat.log.narrowing.exclude,
        team=False,
        secrets="refuse" if chat.secrets == "refuse" else "redact",
        tag=f"chat {chat.id}",
        run_id=token_hex(5),
        write_folder=False,
    )


def verdict_of(view: RunView, report: Verdict, end: RunDocument) -> str:
    chair = report.run.chair.synthesis if report.run and report.run.chair else ""
    lost = [f"Lost: {what}" for what in what_was_lost(end.degrades)]
    return "\n".join(filter(None, [*lost, view.headline(), chair, *view.highlights()]))


async def tell_verdict(chat: Chat, end: RunDocument, verdict: str) -> list[Loss]:
    """Returns what the chat has lost."""
    run_id, theirs = end.run_id, what_was_lost(end.degrades)
    lost = [inherited(f"Council {run_id}", theirs)] if theirs else []
    convened = chat.log.convening(run_id).number
    question = one_line(_last_answered(chat, convened).said, 80)  # others may have come since
    name = f"a council's review of the answer to: {question}"
    try:
        await chat.hear(run_id, verdict, lost, as_file=name)
    except CouncilError as error:
        if error.code != "BAD_INPUT":
            raise
        lost.append(_no_verdict(run_id, "the chat's context has no room for it"))
        await chat.hear(run_id, verdict, lost)
    return lost


async def tell_no_verdict(chat: Chat, run_id: str, fault: str | None) -> None:
    """With no `fault`, it was stopped or refused, and the chat has lost nothing."""
    lost = [_no_verdict(run_id, fault)] if fault else []
    await chat.hear(run_id, f"Council {run_id} gave no verdict.", lost)


def _left(chat: Chat) -> float | None:
    return ceiling - chat.log.committed if (ceiling := chat.options.max_cost) else None


def _last_answered(chat: Chat, up_to: int) -> ChatTurn:
    for turn in chat.log.newest_first("ask"):
        if turn.number <= up_to and any(reply.text for reply in turn.replies):
            return turn
    raise CouncilError("BAD_ARGS", "There is no answer to review.", "Ask something first.")


def _no_verdict(run_id: str, why: str) -> Loss:
    return Loss(
        kind="degrade",
        channel=NO_VERDICT,
        what=f"The chat's models got no verdict from council {run_id}",
        why=why,
        effect="They go on as if that answer had not been reviewed.",
    )
