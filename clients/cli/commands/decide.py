from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import BenchFlags, Files, paths, split


def command(
    question: str,
    /,
    *,
    context: Files = None,
    specialists: Annotated[list[str] | None, Parameter(metavar="A,B")] = None,
    deep: bool = False,
    research: bool = False,
    evidence: Files = None,
    fresh: bool = False,
    remember: bool = False,
    flags: BenchFlags = BenchFlags(),
) -> int:
    """Put a question to specialists. One model is enough; several share the seats out.

    Example: council decide "Should sessions move to Redis?" --context design.md --remember

    Parameters
    ----------
    question
        What is to be decided.
    context
        A file or folder that everyone reads. May be repeated.
    specialists
        By default they are chosen from the question's words.
    deep
        Add rebuttals and a tie-break where they disagree, and an audit.
    research
        With --deep, search before the specialists answer.
    evidence
        A file or folder to search when a fact is disputed. May be repeated.
    fresh
        Decide anew, even if this question was decided in the last 30 days.
    remember
        Keep the decision as a precedent. Approving one does that too.
    """
    from council.clients.cli.attend import hold
    from council.clients.orders import Decide

    order = Decide(
        question=question,
        context=paths(*context or ()),
        specialists=split(specialists),
        deep=deep,
        research=research,
        evidence=paths(*evidence or ()),
        fresh=fresh,
        remember=remember,
        **flags.order(),
    )
    return hold(order, flags)
