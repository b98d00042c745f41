"""Fills in, from the team's file, what a review's order leaves unsaid."""

from dataclasses import replace
from typing import Any

from council.clients.api.own_bench import OwnBench, named_by
from council.clients.orders import Review
from council.clients.orders.home import Home
from council.clients.session import Session
from council.inputs.team import read_settings
from council.rules.calls.agents import names_agent
from council.rules.models.aliases import GGUF, followed
from council.rules.text.printable import one_line
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.team import TEAM_FILE, TeamSettings

_BENCH = ("models", "council", "chair", "fallback_chair", "critic", "lenses")
_NAME_MODELS = ("models", "chair", "fallback_chair", "critic")
_LIMITS = ("max_cost", "max_output_tokens", "max_turns", "fallback_chair")
_FLAGS_WIN = "Flags outrank it, and --no-team ignores it."


def with_team_file(session: Session, order: Review) -> Review:
    home = Home.of(order.files, order.repo)
    if not (order.team and home.top):
        return order
    if (values := read_settings(home.repository, home.base, TEAM_FILE)) is None:
        if (home.top / TEAM_FILE).is_file():
            session.notify(f"{TEAM_FILE} is not used, since the base commit does not have it yet.")
        return order
    team, config = TeamSettings.model_validate(values), session.settings.config()
    if any(name.lower().startswith(GGUF) for name in named_by(team)):
        message = f"{TEAM_FILE} names a model's file, which only a user may."
        raise CouncilError("BAD_CONFIG", message, "Correct it, or add --no-team.")
    refused = _refused(session, config, order, team)
    used = {
        key: getattr(team, key) for key in values if key not in {*refused, *_given(order, config)}
    }
    if ceiling := used.get("max_cost"):
        used["max_cost"] = min(ceiling, config.max_cost or ceiling)
    note = settings_note(TEAM_FILE, used, {key: refused[key] for key in refused if key in values})
    session.notify(f"{note.what}. {note.effect}".removesuffix(f" {_FLAGS_WIN}"))
    order = replace(settled(order, used), prompt_is_teams="prompt" in used)
    return replace(order, rules=[*team.rules, *(order.rules or ())], notes=[*order.notes, note])


def settled(order: Review, settings: dict[str, Any]) -> Review:
    """The order with these of a team's settings in it."""
    limits = {key: settings[key] for key in _LIMITS if settings.get(key)}
    limits |= {"timeout_seconds": settings["timeout"] * 60} if settings.get("timeout") else {}
    own = {key: v for key, v in settings.items() if key not in (*_LIMITS, "timeout", "rules")}
    own["exclude"] = [*order.exclude, *own.get("exclude", ())]
    return replace(order, options=order.options.model_copy(update=limits), **own)


def _given(order: Review, config: Config) -> set[str]:
    """The settings that the order has made for itself."""
    options = order.options
    has = {
        **{key: getattr(order, key) is not None for key in ("debate", "split", "repo", "fail_on")},
        **{key: getattr(order, key) for key in ("chair", "prompt", "include", "part_size")},
        **{key: getattr(options, key) for key in _LIMITS},
        "max_cost": options.max_cost not in (None, config.max_cost),
        "timeout": "timeout_seconds" in options.model_fields_set,
        "secrets": order.secrets != "refuse",
        "critic": order.critic or order.lenses,
        "lenses": order.critic or order.lenses,
    }
    given = {key for key, value in has.items() if value}
    given |= {*_BENCH} if order.models or order.council else set()
    return given | (
        {"fail_on", "split", "part_size", "prompt"} if order.intent == "task" else set()
    )


def _refused(session: Session, config: Config, order: Review, team: TeamSettings) -> dict[str, str]:
    refused = {"secrets": "only you can allow them"} if team.secrets == "allow" else {}
    own = OwnBench(config, session.settings.env, bool(session.settings.temporal_address))
    if not (order.models or order.council) and own.is_left_by(team, has_chair=bool(order.chair)):
        why = f"your own bench {'may be' if own.is_in_fleet else 'is'} local"
        refused |= dict.fromkeys(_BENCH, why)
    if seats_an_agent(team, config):
        refused |= dict.fromkeys(_BENCH, "only you can seat an agent CLI")
    return refused


def seats_an_agent(team: TeamSettings, config: Config) -> bool:
    return any(names_agent(followed(n, config.targets), config.providers) for n in named_by(team))


def settings_note(name: str, used: dict[str, Any], refused: dict[str, str]) -> Loss:
    def shown(key: str, value: Any) -> str:
        if key in ("prompt", "rules", *_NAME_MODELS):  # their order would undo a blind view
            return key
        text = ", ".join(value) if isinstance(value, list) else str(value)
        return f"{key} = {one_line(text.lower() if isinstance(value, bool) else text, 200)}"

    by_cause = {why: [key for key in refused if refused[key] == why] for why in refused.values()}
    passed = [f"Its {', '.join(keys)} did not count: {why}." for why, keys in by_cause.items()]
    said = "; ".join(shown(*pair) for pair in used.items())
    return Loss(
        kind="info",
        channel="team-settings",
        what=f"{name} sets {said or 'nothing here'}",
        why="the base commit has that file",
        effect=" ".join([*passed, _FLAGS_WIN]),
    )
