from typing import Literal

from council.clients.cli.output import Json, emit, say
from council.schemas.errors import CouncilError

_WOULD = {"added": "would be added", "updated": "would be updated"}
_NEXT = """
Restart the app, then say "council review this".
An app may not see your shell's keys: `council key` stores them where the server finds them."""
_COMMIT = "Edit it, and merge it: a review reads it from its base commit."


def command(
    *,
    only: Literal["code", "desktop"] | None = None,
    project: bool = False,
    team: bool = False,
    force: bool = False,
    dry_run: bool = False,
    json: Json = False,
) -> None:
    """Register the MCP server with Claude Code and Claude Desktop, and install the skill.

    Example: council init --dry-run

    Parameters
    ----------
    only
        Just this app.
    project
        For Claude Code in this folder alone: ./.mcp.json and ./.claude/skills.
    team
        In place of all that, write a commented .council.toml at the top of this repository.
    force
        Replace another server named council, a skill that you have edited, or the team's file.
    dry_run
        Show what would change, and write nothing.
    """
    from council.clients.cli.team_file import write_team_file
    from council.clients.mcp.registration import register

    if project and only == "desktop":
        raise CouncilError("BAD_ARGS", "Claude Desktop has no project settings.", "Drop --project.")
    if team and (only or project):
        raise CouncilError("BAD_ARGS", "--team registers nothing with an app.", "Give it alone.")
    if team:
        report = write_team_file(force=force, dry_run=dry_run)
    else:
        report = register(only, project=project, force=force, dry_run=dry_run)
    if json:
        return emit(report)
    for step in report.steps:
        outcome = _WOULD.get(step.outcome, step.outcome) if dry_run else step.outcome
        why = f", since {step.why}" if step.why else ""
        say(f"{step.what} ({step.path}): {outcome}{why}", "yellow" if step.why else None)
    if not dry_run and any(step.outcome in _WOULD for step in report.steps):
        say(_COMMIT if team else _NEXT)
    return None
