from dataclasses import replace

from council.clients.cli.briefing import BriefingFlags
from council.clients.cli.flags import Files, UnchairedFlags, split
from council.schemas.errors import CouncilError


def command(
    question: str | None = None,
    /,
    *,
    briefing: BriefingFlags = BriefingFlags(),
    context: Files = None,
    fold: bool = False,
    flags: UnchairedFlags = UnchairedFlags(),
) -> int:
    """Get a second opinion from one model. Only the answer goes to standard output.

    Example: council ask "Is this migration safe?" --model openai/gpt-5 --context 0042.sql

    Parameters
    ----------
    question
        The same as --prompt.
    context
        A file, a folder or a Claude Code transcript. May be repeated.
    fold
        Print a short summary to paste back, and not the whole answer.
    """
    from council.clients.cli.attend import hold
    from council.clients.orders import Ask

    if len(split(flags.models)) > 1:
        raise CouncilError("BAD_ARGS", "`ask` takes one model.", "Use `council fanout` for more.")
    if question and briefing.prompt:
        raise CouncilError("BAD_ARGS", "The question is given twice.", "Drop --prompt.")
    briefing = replace(briefing, prompt=question or briefing.prompt)
    sources, asked = briefing.read(context or (), flags, is_review=False)
    return hold(Ask(context=sources, fold=fold, **asked, **flags.order()), flags)
