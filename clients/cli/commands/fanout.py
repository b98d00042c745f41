from council.clients.cli.briefing import BriefingFlags
from council.clients.cli.flags import Files, Path, UnchairedFlags


def command(
    *files: Path,
    briefing: BriefingFlags = BriefingFlags(),
    context: Files = None,
    fold: bool = False,
    flags: UnchairedFlags = UnchairedFlags(),
) -> int:
    """Send one prompt to several models, with no judging. Exits 2 if some fail; `retry` mends them.

    Example: council fanout --models openai/gpt-5,x-ai/grok-4.6 --prompt "Name this library"

    Parameters
    ----------
    files
        Files and folders for them to read; - is standard input.
    context
        Another way to name one. May be repeated.
    fold
        Print a short summary of each answer, and not the whole.
    """
    from council.clients.cli.attend import hold
    from council.clients.orders import Fanout

    sources, asked = briefing.read([*files, *(context or ())], flags, is_review=False)
    return hold(Fanout(context=sources, fold=fold, **asked, **flags.order()), flags)
