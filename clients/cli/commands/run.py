from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.briefing import BriefingFlags
from council.clients.cli.flags import BenchFlags, File, Files, Path, paths, split
from council.schemas.requests import FailOn
from council.schemas.scales import Intent


def command(
    *files: Path,
    briefing: BriefingFlags = BriefingFlags(),
    intent: Intent = "review",
    debate: Annotated[bool | None, Parameter(negative="--no-debate")] = None,
    critic: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    lenses: Annotated[list[str] | None, Parameter(metavar="A,B,C")] = None,
    extra_review: Annotated[File | None, Parameter(alias="--claude-review", metavar="FILE")] = None,
    fail_on: FailOn | None = None,
    since: Annotated[str | None, Parameter(metavar="RUN")] = None,
    full: bool = False,
    in_parts: Annotated[bool | None, Parameter(name="--split", negative="--no-split")] = None,
    part_size: Annotated[int | None, Parameter(metavar="KB")] = None,
    no_team: bool = False,
    research: bool = False,
    evidence: Files = None,
    flags: BenchFlags = BenchFlags(),
) -> int:
    """Review a plan, a diff or any text, or do a task.

    Example: council run plan.md --models openai/gpt-5,x-ai/grok-4.6 --chair openai/o3

    Parameters
    ----------
    files
        Files and folders; - is standard input.
    intent
        With `task`, the seats do the work that is asked for.
    debate
        Disputed findings go back to their raisers for one round.
    critic
        One seat gets an adversarial brief.
    lenses
        A field of expertise for each seat, in the order of --models.
    extra_review
        A review of your own, which is judged with the rest.
    fail_on
        Exit 3 on `Fundamental rethink`; with `fix`, on `Fix these first` too.
    since
        Review only what has changed since that run, and follow its findings up. `last` is the
        last review of this branch.
    full
        With --since, review every file again.
    in_parts
        Review material that is too large for one reader in parts, under one chair.
    part_size
        With --split, the most material in a part (200, or less for a small context).
    no_team
        Ignore the repository's .council.toml and rule files.
    research
        A task's seats can search the web, through your SearXNG server, and any --evidence.
    evidence
        A file or folder for --research to search. May be repeated.
    """
    from council.clients.cli.attend import hold
    from council.clients.orders import Review

    sources, asked = briefing.read(files, flags, is_review=True)
    order = Review(
        files=sources,
        intent=intent,
        debate=debate,
        critic=critic,
        lenses=split(lenses),
        extra_review=extra_review,
        fail_on=fail_on,
        since=since,
        full=full,
        split=True if in_parts is None and part_size else in_parts,
        part_size=part_size,
        team=not no_team,
        research=research,
        evidence=paths(*evidence or ()),
        **asked,
        **flags.order(),
    )
    return hold(order, flags)
