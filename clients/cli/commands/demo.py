from pathlib import Path
from typing import TYPE_CHECKING, Literal

from council.clients.cli.flags import Folder, OutputFlags

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.clients.api.run import Run


def command(
    example: Literal["review", "repo", "stress-test", "decide"] = "review",
    /,
    *,
    out_dir: Folder | None = None,
    require_approval: bool = False,
    flags: OutputFlags = OutputFlags(),
) -> int:
    """Try a council with no key: the real engine and reports, on scripted replies.

    Example: council demo decide

    Parameters
    ----------
    example
        Which kind of council (review). `repo` reviews a change with the repository to read.
    out_dir
        The run folder (./council-<run id>).
    require_approval
        Hold the result until you answer it.
    """
    from tempfile import TemporaryDirectory

    from council.clients.cli.attend import attend
    from council.clients.scripted.demo import demo_order

    async def start(council: "Council") -> "Run":
        with TemporaryDirectory(prefix="council-demo-") as scratch:
            order = demo_order(
                example, out_dir, require_approval=require_approval, scratch=Path(scratch)
            )
            return await council.start(order, detach=flags.detach)

    return attend(start, flags)
