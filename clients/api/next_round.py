"""Orders the round after a review, from what that run recorded of its own order."""

import os
from pathlib import Path

from council.clients.orders import Review
from council.clients.orders.home import Home
from council.clients.orders.review import branch_key
from council.inputs.material import GitChange, Source
from council.projections.folder import default_folder
from council.projections.review.view import ReviewView
from council.projections.view import RunView
from council.schemas.errors import CouncilError
from council.schemas.requests import ReviewSpec


def order_after(view: RunView) -> Review:
    request = view.request
    hint = f"Use `council run` with --since {request.run_id}."
    source = view.source if isinstance(view, ReviewView) else None
    if not (source and source.is_complete):
        message = (
            f"The material of run {request.run_id} is not all in files that can be read again."
        )
        raise CouncilError("BAD_ARGS", message, hint)
    spec, sources = request.settings(ReviewSpec), list[Source](source.paths)
    if source.paths and source.folder != str(Path.cwd()):  # their names would not be the same
        message = f"Run {request.run_id} named its files from {source.folder}."
        raise CouncilError("BAD_ARGS", message, f"{hint[:-1]} there.")
    if change := source.change:
        sources.insert(
            0, GitChange(change.base, change.staged, Path(source.top or ""), change.head)
        )
    if branch_key(Home.of(sources, None).branch) != spec.branch:
        message = f"{source.top} is no longer on the branch that run {request.run_id} reviewed."
        raise CouncilError("BAD_ARGS", message, f"Switch back to it. {hint}")
    run_id, home = os.urandom(5).hex(), Path(request.out_dir).parent if request.out_dir else None
    return Review(
        files=sources,
        since=request.run_id,
        run_id=run_id,
        models=[seat.alias for seat in request.seats],
        chair=request.chair,
        critic=next((seat.id for seat in request.seats if seat.role == "critic"), None),
        lenses=[seat.lens for seat in request.seats if seat.lens],
        debate=spec.debate,
        fail_on=spec.fail_on,
        options=request.options,
        tag=request.tag,
        out_dir=home / default_folder(run_id).name if home and home.is_dir() else None,
        write_folder=False,
        pictures=source.pictures,
        secrets="redact" if source.redacts else "refuse",
        **source.model_dump(
            include={"include", "exclude", "encoding", "repo", "split", "part_size", "team"},
            by_alias=False,
        ),
    )
