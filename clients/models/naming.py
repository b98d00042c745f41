"""Aliases and presets: where they lead today, and saving new ones."""

import asyncio
from collections.abc import Mapping, Sequence

from council.clients.models.bench import built_in_bench, no_such_preset
from council.clients.models.discovery import ModelFinder
from council.clients.models.gguf import settled
from council.clients.session import Session
from council.rules.models import presets
from council.rules.models.aliases import BUILT_IN, GGUF, expand, followed
from council.rules.models.seats import check_model_name, seat_models
from council.rules.models.settings import check_body, of_aliases, show_settings
from council.schemas.calls import ModelSettings, Route
from council.schemas.config import Config, Preset
from council.schemas.errors import CouncilError, Problem
from council.schemas.limits import USUAL_SEATS
from council.schemas.setup import Alias, PresetRow, PresetShown
from council.worker.config.editing import set_entry
from council.worker.config.reading import check_short_name


async def alias_rows(session: Session, *, built_in: bool = True) -> list[Alias]:
    own = session.settings.config().targets
    carried = of_aliases(own, session.settings.config().aliases, own)
    targets = own | {k: v for k, v in BUILT_IN.items() if built_in and k not in own}
    found = await asyncio.gather(*(lead_of(session, name, own) for name in targets))
    return [
        Alias(
            name=name,
            target=target,
            built_in=name not in own,
            route=lead if isinstance(lead, Route) else None,
            problem=lead if isinstance(lead, Problem) else None,
            shadows=isinstance(lead, Route) and session.gateway.shadows(lead, own),
            settings=carried[name] if show_settings(carried.get(name)) else None,
        )
        for (name, target), lead in zip(targets.items(), found, strict=True)
    ]


async def save_alias(
    session: Session, name: str, target: str, *, pin: bool, check: bool, settings: ModelSettings
) -> None:
    check_short_name(name)
    check_body(name, settings.body)
    others = {k: v for k, v in session.settings.config().targets.items() if k != name}
    target = _checked_name(target)
    if followed(target, others) == name:
        target = expand(name, {name: name})  # the built-in one of that name, or a refusal
    expand(target, presets.EMBEDDED | others)
    if pin and not followed(target, presets.EMBEDDED | others).startswith(GGUF):
        route = await session.gateway.route(target, aliases=others)
        target = route.full_name
    elif check:
        await _vet(session, [target], others)
    own = settings.model_dump(by_alias=False)
    set_entry(
        session.settings.config_path, "aliases", name, {"model": target, **own} if own else target
    )


def preset_rows(config: Config) -> list[PresetRow]:
    summaries = presets.BUILT_IN | {
        name: ", ".join(saved.models) + (f"; chair {saved.chair}" if saved.chair else "")
        for name, saved in config.presets.items()
    }
    return [
        PresetRow(
            name=name,
            built_in=name not in config.presets,
            default=name == (config.council or "auto"),
            summary=summary,
        )
        for name, summary in summaries.items()
    ]


async def show_preset(session: Session, name: str) -> PresetShown:
    """A built-in one as it would sit for a review."""
    config, finder = session.settings.config(), ModelFinder(session)
    if saved := config.presets.get(name):
        models, chair = saved.models, saved.chair
    elif name in presets.BUILT_IN:
        models, chair = await built_in_bench(finder, name, USUAL_SEATS, True)
    else:
        raise no_such_preset(name, config)
    names = dict.fromkeys(filter(None, [*models, chair]))
    leads = await asyncio.gather(*(lead_of(session, each, config.targets) for each in names))
    return PresetShown(
        name=name,
        models=models,
        chair=chair,
        routes=[lead for lead in leads if isinstance(lead, Route)],
        problems=[lead for lead in leads if isinstance(lead, Problem)],
    )


async def save_preset(
    session: Session, name: str, models: Sequence[str], chair: str | None, *, check: bool
) -> bool:
    """Returns whether it replaced one."""
    check_short_name(name)
    if name in presets.BUILT_IN:
        raise CouncilError("BAD_ARGS", f"{name} is a built-in preset.", "Choose another name.")
    if not models:
        raise CouncilError("BAD_ARGS", "The preset has no seats.", "Name them with --models a,b,c.")
    models, chair = [_checked_name(model) for model in models], chair and _checked_name(chair)
    seat_models([model for model in models if not model.startswith(GGUF)])
    if check:
        await check_names(session, list(filter(None, [*models, chair])))
    preset = Preset(models=models, chair=chair or None).model_dump(exclude_none=True)
    return set_entry(session.settings.config_path, "presets", name, preset)


async def check_names(session: Session, names: Sequence[str]) -> list[str]:
    """Returns them as they should be saved."""
    names = [_checked_name(name) for name in names]
    await _vet(session, names, session.settings.config().targets)
    return names


async def _vet(session: Session, names: Sequence[str], aliases: Mapping[str, str]) -> None:
    """A name that is known to be wrong is refused. One that cannot be checked here is not."""
    leads = await asyncio.gather(*(lead_of(session, name, aliases) for name in names))
    for name, lead in dict(zip(names, leads, strict=True)).items():
        if isinstance(lead, Problem) and lead.code == "BAD_MODEL":
            raise CouncilError.of(lead)
        why = (
            lead.message if isinstance(lead, Problem) else lead and session.gateway.unchecked(lead)
        )
        if why:
            session.notify(f"{name} could not be checked. {why}")


async def lead_of(
    session: Session, name: str, aliases: Mapping[str, str]
) -> Route | Problem | None:
    """None for a usable `gguf:` model, which has a route only within a run."""
    try:
        if (target := followed(name, {**presets.EMBEDDED, **aliases})).startswith(GGUF):
            settled(target)
            return None
        return await session.gateway.route(name, aliases=aliases)
    except CouncilError as error:
        return error.problem


def _checked_name(name: str) -> str:
    return settled(name) if name.startswith(GGUF) else check_model_name(name)
