"""Writes a team's first .council.toml."""

import os
from importlib.resources import files
from pathlib import Path

from council.clients.cli.output import write_file
from council.inputs.git import Repository
from council.schemas.mcp import InitReport, InitStep
from council.schemas.team import TEAM_FILE


def write_team_file(*, force: bool, dry_run: bool) -> InitReport:
    path = Repository(Path.cwd()).top / TEAM_FILE
    exists = os.path.lexists(path)
    step = InitStep(
        what="The team's file", path=str(path), outcome="updated" if exists else "added"
    )
    if exists and not force:
        why = "there is one already, which --force replaces"
        step = step.model_copy(update={"outcome": "skipped", "why": why})
    elif not dry_run:
        if path.is_symlink():
            path.unlink()
        write_file(str(path), (files("council.clients.cli") / "team.toml").read_text("utf-8"))
    return InitReport(dry_run=dry_run, command=[], steps=[step])
