from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from council.clients.cli.briefing import Diff, Staged, changes
from council.clients.cli.flags import ChatFlags, Files, paths
from council.clients.cli.output import emit, note
from council.schemas.errors import CouncilError

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.inputs.material import Source


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FromClaude:
    from_claude: Annotated[
        list[str] | None, Parameter(metavar="[SESSION]", consume_multiple=(0, 1))
    ] = None
    """Start from this project's latest Claude Code conversation, or from that session."""
    turns: Annotated[int, Parameter(metavar="N", validator=Number(gte=1))] = 20
    """The most of its turns to take (20)."""
    tokens: Annotated[int, Parameter(metavar="N", validator=Number(gte=100))] = 40_000
    """The most of its tokens to take (40,000)."""

    def sources(self, council: "Council") -> "list[Source]":
        from pathlib import Path

        from council.inputs.claude_sessions import end_of_session, find_session

        if self.from_claude is None:
            return []
        name = next(iter(self.from_claude), None)
        path = find_session(name, Path.cwd(), council.session.settings.env)
        file, said = end_of_session(path, self.turns, self.tokens)
        note(said)
        return [file]


def command(
    run: Annotated[str | None, Parameter(name="RUN")] = None,
    /,
    *,
    context: Files = None,
    diff: Diff = None,
    staged: Staged = False,
    finding: Annotated[str | None, Parameter(metavar="ID")] = None,
    claude: FromClaude = FromClaude(),
    flags: ChatFlags = ChatFlags(),
) -> int:
    """Talk with a model, or question a council's chair. Piped, each line is a turn. Type /help.

    Example: council chat --model openai/gpt-5 --repo

    Parameters
    ----------
    run
        A chat to go on with, or an ended council.
    context
        A file or folder to talk about. May be repeated.
    finding
        With a review: the finding to talk about.
    """
    from council.clients.api.chats import find_chat
    from council.clients.cli.chatting import Conversation
    from council.clients.cli.council import with_council
    from council.clients.orders import NewChat
    from council.schemas.chat import Narrowing

    given: dict[str, Any] = flags.order()
    if flags.detach or flags.on_complete or flags.dry_run or flags.out_dir or flags.quorum:
        message = "A chat takes no --detach, --on-complete, --dry-run, --out-dir or --quorum."
        raise CouncilError("BAD_ARGS", message, "Drop it. `council rebuild` writes its folder.")
    if finding and not run:
        raise CouncilError("BAD_ARGS", "--finding does nothing alone.", "Name its run.")

    async def talk(council: "Council") -> int:
        sources = [*paths(*context or ()), *changes(diff, staged, flags.repo)]
        sources += claude.sources(council)
        if chat := run and await find_chat(council.session, run, flags.policy()):
            if finding or flags.repo or given["models"][1:]:
                message = "A chat that goes on takes no --finding or --repo, and one model."
                raise CouncilError("BAD_ARGS", message, "Drop it, or start a new chat.")
            if (options := flags.options(chat.options)) != chat.options:
                chat.options = options
            narrowing = Narrowing(**{name: given[name] for name in Narrowing.model_fields})
            model = next(iter(given["models"]), None)
        else:
            chat = await council.chat(NewChat(context=sources, about=run, finding=finding, **given))
            model, sources, narrowing = None, [], Narrowing()
        code = await Conversation(council, chat, flags).hold(model, sources, narrowing)
        if flags.json:
            from council.projections.chat.view import ChatView

            if isinstance(view := await (await council.attach(chat.id)).view(), ChatView):
                emit(view.result())
        return code

    return with_council(talk)
