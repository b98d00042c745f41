from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import BenchFlags, Path, paths, split


def command(
    source: Path,
    /,
    *,
    advice: Annotated[Path, Parameter(metavar="FILE")],
    force: bool = False,
    lenses: Annotated[list[str] | None, Parameter(metavar="A,B,C")] = None,
    lens: Annotated[list[str] | None, Parameter(metavar='"NAME: BRIEF"')] = None,
    flags: BenchFlags = BenchFlags(),
) -> int:
    """Test a recommendation through five lenses. One model is enough; several share them out.

    Example: council stress-test decision.md --advice advice.md --models openai/gpt-5

    Parameters
    ----------
    source
        The decision that the advice answers.
    advice
        The recommendation to test.
    force
        Convene even if nothing in the inputs calls for it.
    lenses
        Lenses by name, in place of the usual five.
    lens
        A lens of your own, with what it looks for. May be repeated.
    """
    from council.clients.cli.attend import hold
    from council.clients.orders import StressTest

    source, advice = paths(source, advice)
    chosen = [*split(lenses), *(lens or ())]
    order = StressTest(source=source, advice=advice, force=force, lenses=chosen, **flags.order())
    return hold(order, flags)
