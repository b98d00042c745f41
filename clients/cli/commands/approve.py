from typing import Annotated, get_args

from cyclopts import Parameter

from council.clients.cli.flags import OutputFlags, RunId, Text
from council.schemas.approval import ApprovalWord
from council.schemas.errors import CouncilError


def command(
    run: RunId,
    /,
    *,
    answer: Annotated[ApprovalWord | None, Parameter(name="--as")] = None,
    note: Text | None = None,
    by: Annotated[str | None, Parameter(metavar="NAME")] = None,
    draft: Annotated[int | None, Parameter(metavar="N")] = None,
    flags: OutputFlags = OutputFlags(),
) -> int:
    """Answer a run that waits for approval, and see it to its end or its next draft.

    Example: council approve last --as request-changes --note "Weigh the migration's cost"

    Parameters
    ----------
    answer
        Your answer, which is required.
    note
        Why. With request-changes it is needed, and goes to the chair.
    by
        Who is answering (your login name).
    draft
        Refuse if the draft that waits is not this one, counted from 1.
    """
    if answer is None:
        hint = f"Add --as {'|'.join(get_args(ApprovalWord))}."
        raise CouncilError("BAD_ARGS", "No answer is given.", hint)
    from council.clients.cli.attend import attend_run

    return attend_run(
        run, lambda found: found.approve(answer, note, by, draft=draft, detach=flags.detach), flags
    )
