import logging
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import Folder
from council.clients.cli.output import Json, write_exactly
from council.rules.text.printable import one_line


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Text, as an action passes it. A blank leaves the setting to the file."""

    models: Annotated[str, Parameter(metavar="A,B,C")] = ""
    """The seats."""
    council: Annotated[str, Parameter(metavar="NAME")] = ""
    """A preset bench, in place of --models."""
    chair: Annotated[str, Parameter(metavar="MODEL")] = ""
    """The model that gives the verdict."""
    fail_on: Annotated[str, Parameter(metavar="rethink|fix|none")] = ""
    """The mildest verdict that fails the gate (rethink)."""
    max_cost: Annotated[str, Parameter(metavar="USD")] = ""
    """A ceiling that spend on priced models never passes."""
    debate: Annotated[str, Parameter(metavar="true|false")] = ""
    """Whether disputed findings go back to their raisers (false)."""
    repo: Annotated[str, Parameter(metavar="true|false")] = ""
    """Whether the models can read the whole repository (false)."""
    split: Annotated[str, Parameter(metavar="true|false")] = ""
    """Whether a change that is too large for one reader is reviewed in parts (false)."""
    secrets: Annotated[str, Parameter(metavar="refuse|redact|allow")] = ""
    """What to do if the change holds a token or key (refuse)."""
    prompt: Annotated[str, Parameter(metavar="TEXT")] = ""
    """What else to ask of the council."""


def command(
    *,
    inputs: Inputs = Inputs(),
    config: Annotated[str, Parameter(metavar="PATH")] = "",
    name: Annotated[str, Parameter(metavar="TEXT")] = "",
    out_dir: Folder | None = None,
    state: Annotated[str, Parameter(metavar="FOLDER")] = "",
    gate_only: bool = False,
    json: Json = False,
) -> int:
    """Review a pull request from a GitHub Action.

    Example: council github --models openai/gpt-5,x-ai/grok-4.6 --chair openai/o3 --gate-only

    Parameters
    ----------
    config
        The settings file in the base commit (.council.toml, or else .github/council.toml).
    name
        The check's name (Council). Each name has a comment of its own.
    out_dir
        The run folder (./council-<run id>).
    state
        A folder that is carried from job to job. With it, a push is a round.
    gate_only
        Exit 0 whenever the gate passes, so that the exit code can be the job's.
    """
    from council.clients.github.job import ActionJob
    from council.clients.github.publish import publish
    from council.clients.github.review import review
    from council.clients.github.runner import Runner
    from council.clients.hosting.process import Interrupted

    job = ActionJob.load(os.environ)
    runner = Runner(os.environ, sys.stderr if json else sys.stdout)
    logging.basicConfig(handlers=[runner], force=True)
    try:
        name, kept = one_line(name, 100) or "Council", Path(state) if state else None
        outcome = review(job, runner, asdict(inputs), config, out_dir, name, kept)
        document = publish(job, runner, outcome, name)
    finally:
        logging.getLogger().removeHandler(runner)
    if isinstance(outcome.error, Interrupted):
        document = document.model_copy(update={"exit_code": 128 + outcome.error.signal_number})
    elif gate_only and document.passed:
        document = document.model_copy(update={"exit_code": 0})
    if json:  # the same JSON, spelt so that the runner finds no command in it
        write_exactly(document.model_dump_json(indent=2).replace("##[", r"#\u0023[") + "\n")
    return document.exit_code
