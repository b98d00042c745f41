import pathlib
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import File, Path, file_not_run
from council.clients.cli.output import Json, emit, note, say, write_file
from council.rules.text.printable import plural
from council.schemas.errors import CouncilError

_DEFAULT = "verdict.json"


def command(
    tally: Path,
    /,
    *,
    decisions: File | None = None,
    out: Annotated[File | None, Parameter(alias="-o")] = None,
    json: Json = False,
) -> None:
    """Merge a tally and people's decisions into a verdict file.

    Example: council verdict tally.json --decisions decisions.json -o verdict.json

    Parameters
    ----------
    decisions
        A JSON list of {id, decision}. The decisions teach the judge weights.
    out
        Where to write it (./verdict.json).
    """
    from council.clients.api import offline
    from council.clients.cli.council import with_council
    from council.projections.view import as_json

    tally = file_not_run(tally, _DEFAULT)
    entries = offline.read_decisions(decisions) if decisions else []
    verdict = with_council(lambda council: council.verdict(tally, entries))
    if not out:
        _set_aside_another_runs(verdict.run_id)
    write_file(out or _DEFAULT, as_json(verdict))
    if json:
        return emit(verdict)
    decided = sum(finding.decision is not None for finding in verdict.findings)
    say(f"Verdict: {verdict.overall_verdict or 'none, since no chair of this run is on record'}")
    return say(
        f"Wrote {out or _DEFAULT}: {plural(len(verdict.findings), 'finding')}, {decided} decided."
    )


def _set_aside_another_runs(run_id: str) -> None:
    from council.clients.api.documents import read_document
    from council.rules.models.seats import slug

    with suppress(CouncilError, OSError):
        other = read_document(_DEFAULT, dict[str, object], "a verdict").get("runId")
        if other != run_id:
            kept = pathlib.Path(_DEFAULT).replace(f"verdict.{slug(str(other))}.json")
            note(f"{_DEFAULT} was of another run, and is now {kept}.")
