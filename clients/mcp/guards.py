"""Refuses an agent what only a person at a terminal may do."""

import os
from collections.abc import Iterable
from pathlib import Path

from council.inputs.material import STDIN
from council.projections.state import RunState
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.worker.config.user_files import explaining_write


def ceiling(
    asked: float | None, configured: float | None, kept: float | None = None
) -> float | None:
    """`kept` is the earlier run's ceiling, which holds if none is asked for."""
    if asked and configured and asked > configured:
        raise CouncilError(
            "BAD_ARGS",
            f"max_cost ${asked:g} is over the user's ceiling of ${configured:g}.",
            "Lower it, or leave it out. Only the user can raise max_cost, in config.toml.",
        )
    return min(filter(None, [asked or kept, configured]), default=None)


def is_unapproved(state: RunState) -> bool:
    """Also of a run that was aborted or discarded at its gate."""
    approved = bool(state.answers) and state.answers[-1].approval.answer == "approve"
    return state.request.options.require_approval and not approved


def keep_secrets(request: Request, models: Iterable[str]) -> None:
    """A person who sent secrets chose who would get them."""
    chosen = {request.chair, request.options.fallback_chair, *request.options.fallbacks.values()}
    new = set(models) - chosen - {seat.alias for seat in request.seats}
    if new and any(note.channel == "secret-sent" for note in request.notes):
        raise CouncilError(
            "BAD_ARGS",
            f"Run {request.run_id} holds secrets, which only a person can send to another model.",
            "Keep its models, or tell the user.",
        )


def input_path(given: str) -> Path:
    """Never a stream: the server's own carry the protocol, and any other could block for ever."""
    path = _path(given)
    # Path's own tests raise on some names, which the reader explains better.
    is_stream = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH110, PTH112, PTH113
    if given == STDIN or is_stream:
        raise CouncilError(
            "BAD_ARGS",
            f"{one_line(given, 200)} is a stream, which a tool cannot read.",
            "Name a file, or pass the text itself.",
        )
    return path


def empty_folder(given: str | None) -> Path | None:
    if given is None:
        return None
    path, hint = _path(given), "Give a new or empty folder as out_dir, or leave it out."
    try:
        taken = os.path.lexists(path) and any(path.iterdir())
    except OSError as error:
        raise CouncilError("CANNOT_WRITE", f"Cannot use {path}: {error.strerror}.", hint) from None
    if taken:
        raise CouncilError("BAD_ARGS", f"{path} is not empty.", hint)
    return path


def write_new(given: str, content: str) -> Path:
    path = _path(given)
    with explaining_write(path, "Give the path of a new file. A tool never replaces one."):
        file = path.open("xb")
        try:
            with file:
                file.write(content.encode())
        except OSError:
            path.unlink()
            raise
    return path


def _path(given: str) -> Path:
    if not given or "\0" in given:
        raise CouncilError("BAD_ARGS", "A path is empty, or is not text.", "Give a full path.")
    return Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 (Path's raises on an unknown ~user)
