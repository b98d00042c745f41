"""Makes a review the next round of an earlier one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from council.clients.orders.base import Intake
from council.projections.review.earlier import earlier_round, last_review, named_review
from council.projections.run_list import LAST
from council.rules.repository.globs import Globs
from council.rules.review.briefs import Later
from council.rules.review.next_round import EarlierRound, next_round
from council.rules.secrets import redact
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import Material, ReviewSpec, Round
from council.store.store import Store

if TYPE_CHECKING:
    from council.clients.orders.review import Review

_NONE_FOUND = "no earlier review of this branch, or of these files, was found"
_NO_BRANCH = "a bare commit, or text that is in no file, has no last review: name the run"


def go_on(
    order: "Review", store: Store, branch: str | None, material: Material, intake: Intake
) -> tuple[Material, Later | None, Round | None]:
    """The material keeps the earlier prompt, unless it has one of its own."""
    if not material.files:
        message = "A round follows files or a change, and this is only a prompt."
        raise CouncilError("BAD_ARGS", message, "Drop --since, or use `council continue`.")
    if order.since != LAST:
        view = named_review(store, order.since or "")
    elif not (found := branch and last_review(store, branch, but=order.run_id)):
        intake.notes.append(first_round(_NONE_FOUND if branch else _NO_BRANCH))
        return material, None, None
    else:
        view = found
    earlier = earlier_round(store, view)
    if order.secrets != "allow":  # what a person let through then is not thereby allowed now
        earlier = _redacted(earlier)
    was_teams = bool(view.source and view.source.prompt_is_teams)
    if earlier.material.prompt and (
        not material.prompt or (order.prompt_is_teams and not was_teams)
    ):
        material = material.model_copy(update={"prompt": earlier.material.prompt})
    exclude, include = (Globs(globs, anywhere=True) for globs in (order.exclude, order.include))

    def is_excluded(path: str) -> bool:
        return bool(path) and (exclude.match(path) or bool(include and not include.match(path)))

    models = [*order.models, order.chair or ""]
    is_same = bool(branch) and branch == view.request.settings(ReviewSpec).branch
    later, notes = next_round(
        earlier, material, models, is_excluded, is_full=order.full, is_same_branch=is_same
    )
    intake.notes += notes
    since = Round(
        number=later.number,
        since=view.request.run_id,
        carried=intake.attach(later.carried),
        has_ruling=bool(later.carried.chair),
        models=list(earlier.models),
    )
    return material, later, since


def _redacted(earlier: EarlierRound) -> EarlierRound:
    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        return redact(value) if isinstance(value, str) and len(value) > 15 else value

    verdict, then = earlier.verdict, earlier.material
    files = [
        f.model_copy(update={"name": redact(f.name), "text": redact(f.text)}) for f in then.files
    ]
    return replace(
        earlier,
        verdict=verdict.model_validate(clean(verdict.model_dump(exclude={"run": {"legs"}}))),
        material=Material(files=files, prompt=then.prompt and redact(then.prompt)),
    )


def first_round(why: str) -> Loss:
    return Loss(
        kind="info",
        channel="no-earlier-round",
        what="This is a review in full",
        why=why,
        effect="No finding or decision is carried over.",
    )
