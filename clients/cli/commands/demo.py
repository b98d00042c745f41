from typing import Literal

from council.clients.cli.flags import Folder, OutputFlags


def command(
    example: Literal["review", "stress-test", "decide"] = "review",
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
        Which kind of council (review).
    out_dir
        The run folder (./council-<run id>).
    require_approval
        Hold the result until you answer it.
    """
    from council.clients.cli.attend import attend
    from council.clients.scripted.demo import demo_order

    order = demo_order(example, out_dir, require_approval=require_approval)
    return attend(lambda council: council.start(order, detach=flags.detach), flags)
