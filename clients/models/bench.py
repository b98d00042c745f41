"""Chooses the bench on the client's side, before a run starts."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

from council.clients.hosting.deployments import deployment_of
from council.clients.hosting.own_keys import announced
from council.clients.session import Session
from council.rules.models import presets
from council.rules.models.aliases import GGUF, followed
from council.rules.text.printable import one_line
from council.schemas.config import Config
from council.schemas.errors import CouncilError, at_most_one
from council.schemas.requests import Options

if TYPE_CHECKING:
    from council.clients.models.discovery import ModelFinder
    from council.clients.orders import Order

AnyOrder = TypeVar("AnyOrder", bound="Order")
_PATIENT = {"backstop_seconds": 1800, "timeout_seconds": 3600}  # a CPU reads a prompt slowly
_GIVE_PRICES = "Give a price under [prices] in config.toml"


async def choose_bench(session: Session, order: AnyOrder) -> AnyOrder:
    """The order with its models, chair and aliases filled in."""
    announced.set(False)
    if order.models and all(model.startswith("scripted/") for model in order.models):
        return order
    at_most_one(models=order.models, council=order.council)
    config, typed = session.settings.config(), order
    aliases = config.targets | order.options.aliases
    order = replace(order, options=order.options.model_copy(update={"aliases": aliases}))
    preset = None if order.models else order.council or config.council or "auto"
    if preset:
        order, preset = await _seated(session, config, order, preset)
    if not order.chair and order.chair_rule == "off the bench":
        order = await _chaired(session, config, order)
    order = _with_plain_names(session, order)
    chair = f"chair {order.chair}" if order.chair else ""
    if preset:
        seats = "; ".join(filter(None, [", ".join(order.models), chair]))
        session.notify(one_line(f"Bench ({preset}): {seats}"))
    elif order.chair and not typed.chair:
        session.notify(one_line(f"No chair was named, so {order.chair} takes the chair."))
    announced.set(bool(preset or (order.chair and not typed.chair)))
    return order


def no_such_preset(name: str, config: Config) -> CouncilError:
    names = list(dict.fromkeys([*presets.BUILT_IN, *config.presets]))
    near = get_close_matches(name, names, 1)
    return CouncilError(
        "NOT_FOUND",
        f"There is no preset named '{one_line(name, 64)}'.",
        f"Did you mean {near[0]}?" if near else f"The presets are {', '.join(names)}.",
    )


async def built_in_bench(
    finder: "ModelFinder", preset: str, seats: int, chair: bool
) -> presets.Picked:
    if found := await finder.candidates(preset, seats + chair):
        return presets.pick(found, seats, chair=chair)
    for problem in finder.problems.values():
        raise problem
    if finder.unpriced:
        raise CouncilError("BAD_MODEL", _unpriced(finder), f"{_GIVE_PRICES}, or set no ceiling.")
    raise CouncilError("MISSING_KEY", *presets.NOTHING_FOUND.get(preset, presets.NO_KEY))


async def _seated(
    session: Session, config: Config, order: AnyOrder, preset: str
) -> tuple[AnyOrder, str]:
    from council.clients.orders import Review

    lenses, critic = (order.lenses, order.critic) if isinstance(order, Review) else ((), None)
    wants_chair = order.chair_rule != "none" and not order.chair
    if saved := config.presets.get(preset):
        # A saved bench sits whole, except where there is room for one model only.
        models = saved.models[:1] if order.usual_seats == 1 else saved.models
        chair = saved.chair or (config.chair if order.chair_rule == "any" else None)
        chair = chair if wants_chair else order.chair
        return replace(order, models=models, chair=chair), preset
    if preset not in presets.BUILT_IN:
        raise no_such_preset(preset, config)
    if preset != "embedded":
        _refuse_in_fleet(session, "No bench can be picked", "--models and --chair")
    finder, seats = _finder(session, config, order), len(lenses) or order.usual_seats
    chair = order.chair
    if wants_chair and preset in presets.FAMILIES:  # the others promise a place or a price
        chair = config.chair
    off_bench = order.chair_rule == "off the bench"
    kept = [critic, *([chair, order.options.fallback_chair] if off_bench else [])]
    await finder.pass_over(filter(None, kept), order.options.aliases)
    try:
        picked = await built_in_bench(finder, preset, seats, off_bench and not chair)
    except CouncilError:
        offer = "No key and no model server was found. Run small open models on this machine?"
        if preset != "auto" or finder.problems or finder.unpriced or not session.confirm(offer):
            raise
        return await _seated(session, config, order, "embedded")
    _tell_problems(session, finder)
    models = [*picked.models[: seats - 1], critic] if critic else picked.models
    order = replace(order, models=presets.filled(models, len(lenses)), chair=chair)
    if wants_chair and not chair:
        order = _with_chair(order, picked.chair)
    return order, preset


async def _chaired(session: Session, config: Config, order: AnyOrder) -> AnyOrder:
    aliases, options = order.options.aliases, order.options
    seats = [*order.models, *options.fallbacks.values()]
    if config.chair and followed(config.chair, aliases) not in {
        followed(s, aliases) for s in seats
    }:
        return replace(order, chair=config.chair)
    _refuse_in_fleet(session, "The council has no chair, and none can be picked", "--chair")
    finder = _finder(session, config, order)
    found = await finder.chairs(seats, aliases)
    _tell_problems(session, finder)
    if found:
        return replace(order, chair=found[0].name)
    return _with_chair(order, seats[0]) if len(set(seats)) == 1 else order


def _finder(session: Session, config: Config, order: "Order") -> "ModelFinder":
    from council.clients.models.discovery import ModelFinder

    ceiling = order.options.max_cost or config.max_cost
    return ModelFinder(session, order.options.gateway, priced=ceiling is not None)


def _with_chair(order: AnyOrder, chair: str) -> AnyOrder:
    """When one model is all there is, it chairs too, under a name of its own."""
    if order.chair_rule != "off the bench" or chair not in order.models:
        return replace(order, chair=chair)
    name = f"{chair}@chair"
    return replace(order, chair=name, options=_aliased(order.options, {name: chair}))


def _with_plain_names(session: Session, order: AnyOrder) -> AnyOrder:
    options = order.options
    others = [order.chair, options.fallback_chair, *options.fallbacks.values()]
    if not (files := files_among([*order.models, *filter(None, others)], options)):
        return order

    def plain(name: str) -> str:
        return plain_name(name) if name in files else name

    return replace(
        order,
        models=[plain(model) for model in order.models],
        chair=order.chair and plain(order.chair),
        options=with_files(session, options, files),
    )


def files_among(names: list[str], options: Options) -> list[str]:
    return [name for name in names if _target(name, options).startswith(GGUF)]


def with_files(session: Session, options: Options, names: list[str]) -> Options:
    """For models that are files. What a name stands for must not depend on the folder."""
    if not deployment_of(session).HAS_KEYS:
        from council.activities.providers.own_models import required

        required(None)
    from council.clients.models.gguf import settled

    files: dict[str, str] = {}
    for name in names:
        file = settled(_target(name, options))
        if (other := files.setdefault(plain_name(name), file)) != file:
            message = f"{other} and {file} would share a seat's name."
            raise CouncilError("BAD_ARGS", message, "Rename one of the files.")
    options = _aliased(options, files)
    changes: dict[str, Any] = {
        k: v for k, v in _PATIENT.items() if k not in options.model_fields_set
    }
    return options.model_copy(update=changes)


def _target(name: str, options: Options) -> str:
    return followed(name, presets.EMBEDDED | options.aliases)


def plain_name(name: str) -> str:
    """For a model that is a file, since a seat's name can hold no space."""
    return re.sub(r"[\s#]", "_", name)


def _aliased(options: Options, more: dict[str, str]) -> Options:
    return options.model_copy(update={"aliases": options.aliases | more})


def _refuse_in_fleet(session: Session, what: str, flags: str) -> None:
    if not deployment_of(session).HAS_KEYS:
        raise CouncilError(
            "BAD_ARGS",
            f"{what}: with TEMPORAL_ADDRESS set, only the workers know which keys there are.",
            f"Give {flags}, or save a default by giving the same to `council setup`.",
        )


def _tell_problems(session: Session, finder: "ModelFinder") -> None:
    for provider, problem in finder.problems.items():
        session.notify(f"{provider} could not be asked for its models. {problem}")
    if finder.unpriced:
        session.notify(f"{_unpriced(finder)} {_GIVE_PRICES}.")


def _unpriced(finder: "ModelFinder") -> str:
    names = one_line(", ".join(dict.fromkeys(finder.unpriced)), 200)
    return f"Under a ceiling, no model is picked whose price is unknown: {names}."
