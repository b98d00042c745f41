import math
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from council.clients.cli.commands.key import enter_key, show_stored
from council.clients.cli.flags import split
from council.clients.cli.output import Json, ask, emit, note, say
from council.rules.models import presets
from council.schemas.errors import CouncilError, at_most_one
from council.schemas.requests import Gateway
from council.schemas.setup import Setup
from council.worker.config.editing import set_values
from council.worker.config.settings import Settings

_SAVED = "default"
_MOST_DOLLARS = 1e7


def command(
    *,
    key: Annotated[str | None, Parameter(metavar="PROVIDER")] = None,
    council: Annotated[str | None, Parameter(metavar="NAME")] = None,
    models: Annotated[list[str] | None, Parameter(metavar="A,B,C")] = None,
    chair: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    gateway: Gateway | None = None,
    max_cost: Annotated[float | None, Parameter(metavar="USD")] = None,
    repo: Literal["yes", "no"] | None = None,
    json: Json = False,
) -> None:
    """Set keys and a default bench. With no flag it asks; without a terminal it only shows.

    Example: council setup --key openrouter --council budget --max-cost 1

    Parameters
    ----------
    key
        Store this provider's key, typed unseen or piped in.
    council
        The preset for runs that name no bench.
    models
        Or their seats, which are saved as the preset `default`.
    chair
        Their chair; `auto` goes back to picking one.
    gateway
        How vendor/model is reached by default.
    max_cost
        The ceiling of every run that names none; 0 for none.
    repo
        Whether models may read the git repository that a run is started in, as with --repo.
    """
    at_most_one(models=models, council=council)
    values = _ceiling(max_cost) | ({"gateway": gateway} if gateway else {})
    values |= _preset(council) if council else {}
    values |= {"repo": repo == "yes"} if repo else {}
    if key:
        stored = enter_key(key)
        if not json:
            show_stored(stored)
    if values or models or chair:
        _save(values, split(models) if models else None, chair)
    elif not (key or json) and sys.stdin.isatty() and sys.stderr.isatty():
        try:
            _interview()
        except EOFError:  # each answer is saved already
            note("")
    return emit(_current()) if json else _show(_current())


def _ceiling(dollars: float | None) -> dict[str, Any]:
    if dollars is not None and not 0 <= dollars <= _MOST_DOLLARS:
        raise CouncilError("BAD_ARGS", "That is no ceiling.", "Give dollars, or 0 for none.")
    return {} if dollars is None else {"max_cost": dollars or None}


def _preset(name: str) -> dict[str, Any]:
    from council.clients.models.bench import no_such_preset

    config = Settings.load().config()
    if name not in presets.BUILT_IN and name not in config.presets:
        raise no_such_preset(name, config)
    return {"council": name}


def _save(values: dict[str, Any], models: list[str] | None, chair: str | None) -> None:
    from council.clients.cli.council import with_council
    from council.clients.models.naming import check_names, save_preset

    if chair:
        names = with_council(lambda c: check_names(c.session, [] if chair == "auto" else [chair]))
        values = values | {"chair": next(iter(names), None)}
    if models is not None:
        with_council(lambda c: save_preset(c.session, _SAVED, models, None, check=True))
        values = values | {"council": _SAVED}
    set_values(Settings.load().config_path, values)


def _interview() -> None:
    from council.clients.models.naming import preset_rows

    setup = _current()
    note(_keys(setup))
    note(_agents(setup))
    providers = ", ".join(row.provider for row in setup.keys)
    note("One OpenRouter key reaches every vendor. The presets local and embedded need no key.")
    while _ask(f"Provider to store a key for ({providers}); Enter goes on:", _store):
        pass
    for row in preset_rows(Settings.load().config()):
        note(f"  {row.name:<10}{row.summary}")
    _ask(f"Default bench, as a preset or as models A,B,C [{setup.council}]:", _bench)
    _ask(f"Most dollars that a run may spend, 0 for no ceiling [{setup.max_cost or 0:g}]:", _limit)
    note("Models that read the repository find faults outside a diff. They cost several times")
    note("more, and their providers get the files that they read.")
    _ask(f"Let them read it in every run, yes or no [{'yes' if setup.repo else 'no'}]:", _reading)


def _store(provider: str) -> None:
    show_stored(enter_key(provider))


def _bench(answer: str) -> None:
    _save({}, split([answer]), None) if "," in answer else _save(_preset(answer), None, None)


def _limit(answer: str) -> None:
    try:
        dollars = float(answer.removeprefix("$"))
    except ValueError:
        dollars = math.nan
    _save(_ceiling(dollars), None, None)


def _reading(answer: str) -> None:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise CouncilError("BAD_ARGS", "That is neither.", "Answer yes or no.")
    _save({"repo": answer.lower().startswith("y")}, None, None)


def _ask(question: str, take: Callable[[str], None]) -> bool:
    """Until an answer is taken, or none is given."""
    while True:
        if not (answer := ask(f"{question} ")):
            return False
        try:
            take(answer)
        except CouncilError as error:
            if error.code == "INTERRUPTED":
                raise
            note(str(error), style="red")
        else:
            return True


def _current() -> Setup:
    from council.activities.providers.agents.installed import Installed
    from council.clients.models.keys import key_rows

    settings = Settings.load()
    config = settings.config()
    saved = config.presets.get(config.council or "")
    return Setup(
        config_path=str(settings.config_path),
        keys=key_rows(settings),
        servers=list(config.providers),
        agents=Installed(config.providers, settings.env).found(),
        council=config.council or "auto",
        chair=(saved and saved.chair) or config.chair,
        gateway=config.gateway,
        max_cost=config.max_cost,
        repo=config.repo,
    )


def _keys(setup: Setup) -> str:
    return f"Keys: {', '.join(row.provider for row in setup.keys if row.source) or 'none'}"


def _agents(setup: Setup) -> str:
    if not setup.agents:
        return "Agent CLIs: none found"
    names = ", ".join(f"{name}/MODEL" for name in setup.agents)
    return f"Agent CLIs: {', '.join(setup.agents)}. They sit only where you name them: {names}"


def _show(setup: Setup) -> None:
    say(_keys(setup))
    say(f"Added servers: {', '.join(setup.servers) or 'none'}")
    say(_agents(setup))
    say(f"Default bench: {setup.council}; chair {setup.chair or 'picked for each run'}")
    say(f"Gateway: {setup.gateway}")
    say(f"Ceiling: {f'${setup.max_cost:g} a run' if setup.max_cost else 'none'}")
    say(f"Models read the repository: {'in every run' if setup.repo else 'only with --repo'}")
    say(f"Settings are in {setup.config_path}. Check them with: council doctor")
