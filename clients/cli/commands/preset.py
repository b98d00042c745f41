from typing import Annotated

from cyclopts import App, Parameter

from council.clients.cli.flags import split
from council.clients.cli.output import Json, emit, note, say, table
from council.clients.cli.prices import RATES, rates
from council.rules.models import presets
from council.schemas.errors import CouncilError
from council.schemas.setup import PresetList
from council.worker.config.editing import remove_entry, set_values
from council.worker.config.settings import Settings

command = App(
    name="preset", help="Save, list or show named benches.\n\nExample: council preset show budget"
)


@command.command
def save(
    name: str,
    /,
    *,
    models: Annotated[list[str], Parameter(metavar="A,B,C", alias="--model")],
    chair: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    default: bool = False,
    no_validate_model: bool = False,
    json: Json = False,
) -> None:
    """Save a bench, for --council NAME.

    Example: council preset save trio --models sonnet,gpt,gemini-pro --chair opus

    Parameters
    ----------
    models
        The seats.
    chair
        Its chair. Without one, a chair is picked for each run.
    default
        Use it for every run that names no bench.
    no_validate_model
        Do not check the names against the providers' lists.
    """
    from council.clients.cli.council import with_council
    from council.clients.models.naming import save_preset

    seats, check = split(models), not no_validate_model
    replaced = with_council(lambda c: save_preset(c.session, name, seats, chair, check=check))
    if default:
        set_values(Settings.load().config_path, {"council": name})
    if json:
        return list_(json=True)
    use = "It is the default." if default else f"Use it with --council {name}"
    return say(f"{'Replaced' if replaced else 'Saved'} {name}. {use}")


@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """List the built-in presets and yours.

    Example: council preset list
    """
    from council.clients.models.naming import preset_rows

    listed = PresetList(presets=preset_rows(Settings.load().config()))
    if json:
        return emit(listed)
    rows = [[row.name + " (default)" * row.default, row.summary] for row in listed.presets]
    return table(["Preset", "Bench"], rows)


@command.command
def show(name: str, /, *, json: Json = False) -> None:
    """Show who would sit today, and at what price.

    Example: council preset show budget
    """
    from council.clients.cli.council import with_council
    from council.clients.models.naming import show_preset

    shown = with_council(lambda council: show_preset(council.session, name))
    if json:
        return emit(shown)
    routes = {r.model: [f"{r.provider}: {r.model_id}", rates(r.price)] for r in shown.routes}
    places = [(model, "seat") for model in shown.models]
    places += [(shown.chair, "chair")] if shown.chair else []
    for problem in shown.problems:
        note(f"{problem.message} {problem.hint}", style="yellow")
    return table(
        ["Model", "Role", "Route", RATES],
        [[m, role, *routes.get(m, [presets.EMBEDDED.get(m, ""), ""])] for m, role in places],
    )


@command.command(alias="rm")
def remove(name: str, /, *, json: Json = False) -> None:
    """Remove a preset of yours.

    Example: council preset remove trio
    """
    settings = Settings.load()
    if name not in presets.BUILT_IN and settings.config().council == name:
        hint = "Choose another first: council setup --council auto"
        raise CouncilError("BAD_ARGS", "That preset is the default.", hint)
    remove_entry(settings.config_path, "presets", name, "preset", "A built-in one stays.")
    return list_(json=True) if json else say(f"Removed {name}.")
