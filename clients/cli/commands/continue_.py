from typing import TYPE_CHECKING

from council.clients.cli.briefing import Diff, Staged, changes
from council.clients.cli.flags import Calling, Files, RunId, Secrets, paths

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.clients.api.run import Run


def command(
    run: RunId,
    question: str,
    /,
    *,
    context: Files = None,
    diff: Diff = None,
    staged: Staged = False,
    fold: bool = False,
    flags: Calling = Calling(),
    secrets: Secrets = Secrets(),
) -> int:
    """Ask a follow-up of a council's chair, or of the models that answered `ask` or `fanout`.

    Example: council continue last "Which of these would you fix first?"

    Parameters
    ----------
    question
        The follow-up. The model also sees what it was asked before, and its answer.
    context
        A new file or folder to add. May be repeated.
    fold
        Print a short summary, and not the whole answer.
    """
    from council.clients.cli.attend import attend

    async def begin(council: "Council") -> "Run":
        earlier = await council.attach(run)
        kept = earlier.request.options.model_copy(update={"require_approval": False})
        return await council.follow_up(
            earlier,
            question,
            context=[*paths(*context or ()), *changes(diff, staged, None)],
            fold=fold,
            options=flags.options(kept),
            secrets=secrets.policy(),
            out_dir=flags.out_dir,
            detach=flags.detach,
        )

    return attend(begin, flags)
