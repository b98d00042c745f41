from typing import TYPE_CHECKING

from council.clients.cli.flags import RunFlags, RunId

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.clients.api.run import Run


def command(run: RunId = "last", /, *, flags: RunFlags = RunFlags()) -> int:
    """Start a linked run that reuses every finished call whose input is unchanged.

    It keeps the earlier run's settings, except for those given here.

    Example: council retry last --chair openai/gpt-5
    """
    from council.clients.cli.attend import attend

    async def begin(council: "Council") -> "Run":
        earlier = await council.attach(run)
        return await council.retry(
            earlier,
            chair=flags.chair,
            options=flags.options(earlier.request.options),
            out_dir=flags.out_dir,
            detach=flags.detach,
        )

    return attend(begin, flags)
