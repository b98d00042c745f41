"""Reads a brief that is a change to a repository."""

from dataclasses import replace

from council.inputs.decoding import Decoder, with_gits_lines
from council.inputs.git import Repository, top_of
from council.inputs.material import GitChange, gather
from council.inputs.sources import name_of
from council.rules.scoring.evaluation import Brief, locate
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.evaluation import BriefEntry

_DIGITS = 12


def pinned(change: GitChange) -> GitChange:
    """Names its ends by commit, since a branch can move, and its name can give a label away."""
    assert change.repo
    if top_of(change.repo) != change.repo:  # or git would take the repository around the folder
        message = f"{name_of(change.repo)} is not the top folder of a git repository."
        raise CouncilError("BAD_INPUT", message, "Clone it there, or correct --clones.")
    repository = Repository(change.repo)
    span = repository.span(change)
    ends = span.start, str(span.head)
    if len(set(repository.output("rev-parse", *(f"{end}^{{tree}}" for end in ends)).split())) == 1:
        hint = "Check that the state before the change comes first, and that the two differ."
        raise CouncilError("BAD_INPUT", "Nothing changes.", hint)
    return replace(change, base=ends[0][:_DIGITS], head=ends[1][:_DIGITS])


def brief_of(change: GitChange, entry: BriefEntry) -> Brief:
    """Places its defects in the diff that `council run --diff` would send, and in the head."""
    diff = gather(change, exclude=entry.exclude).material.files[0]
    paths = dict.fromkeys(path for defect in entry.defects for path in defect.elsewhere)
    return locate(diff, entry.defects, {path: _text(change, path) for path in paths})


def _text(change: GitChange, path: str) -> str:
    is_plain = path.isprintable() and not path.startswith(("./", "../"))
    found = is_plain and Repository(change.repo).run("cat-file", "blob", f"{change.head}:{path}")
    if not found or found.returncode:
        message = f"There is no file {one_line(path)} after the change."
        raise CouncilError("BAD_INPUT", message, "Give its path from the repository's top.")
    return with_gits_lines(Decoder().decode(found.stdout, path))
