from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number
from pydantic import JsonValue, TypeAdapter

from council.clients.cli.output import Json, emit, say, table
from council.schemas.calls import Effort, ModelSettings
from council.schemas.errors import CouncilError
from council.schemas.setup import Alias, AliasList
from council.worker.config.editing import remove_entry
from council.worker.config.settings import Settings

command = App(
    name="aliases",
    help="List or set short names for models.\n\nExample: council aliases set fast gemini",
)


@command.default
@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """List your aliases and the built-in ones, with the model that each leads to today.

    Example: council aliases list
    """
    from council.clients.cli.council import with_council
    from council.clients.models.naming import alias_rows

    rows = with_council(lambda council: alias_rows(council.session))
    if json:
        return emit(AliasList(aliases=rows))
    return table(
        ["Alias", "Whose", "Stands for", "Today"],
        [[row.name, _whose(row), _target(row), _today(row)] for row in rows],
    )


@command.command(name="set")
def set_(
    name: str,
    target: str,
    /,
    *,
    pin: bool = False,
    effort: Effort | None = None,
    temperature: Annotated[float | None, Parameter(validator=Number(gte=0, lte=2))] = None,
    max_output_tokens: Annotated[int | None, Parameter(validator=Number(gte=16))] = None,
    body: Annotated[str | None, Parameter(metavar="JSON")] = None,
    no_validate_model: bool = False,
    json: Json = False,
) -> None:
    """Give a model a short name. A * in place of its version follows the family's newest.

    Example: council aliases set fast 'google/gemini-*-flash'

    Parameters
    ----------
    target
        A model, a family, another alias or a gguf: file.
    pin
        Save the model that it leads to today, so that it never moves.
    effort
        How hard it thinks under this name.
    temperature
        From 0 to 2.
    max_output_tokens
        The cap on each of its replies.
    body
        An object of more fields for each request, as its provider spells them.
    no_validate_model
        Do not check it against the provider's list.
    """
    from council.clients.cli.council import with_council
    from council.clients.models.naming import save_alias

    check = not no_validate_model
    own = ModelSettings(
        effort=effort,
        temperature=temperature,
        max_output_tokens=max_output_tokens,
        body=_fields(body),
    )
    with_council(lambda c: save_alias(c.session, name, target, pin=pin, check=check, settings=own))
    if json:
        return list_(json=True)
    return say(f"{name} now stands for {Settings.load().config().targets[name]}.")


@command.command(alias="rm")
def remove(name: str, /, *, json: Json = False) -> None:
    """Remove an alias of yours.

    Example: council aliases remove fast
    """
    hint = "A built-in alias cannot be removed, but `council aliases set` can shadow it."
    remove_entry(Settings.load().config_path, "aliases", name, "alias", hint)
    return list_(json=True) if json else say(f"Removed {name}.")


def _fields(body: str | None) -> dict[str, JsonValue]:
    import tomlkit

    try:
        fields = TypeAdapter(dict[str, JsonValue]).validate_json(body or "{}")
        tomlkit.item(fields)
    except (ValueError, TypeError):
        message = "--body is not a JSON object, or holds a null, which config.toml cannot."
        raise CouncilError("BAD_ARGS", message, """Write it like '{"top_p": 0.9}'.""") from None
    return fields


def _target(row: Alias) -> str:
    from council.rules.models.settings import show_settings

    return f"{row.target} ({show_settings(row.settings)})" if row.settings else row.target


def _whose(row: Alias) -> str:
    return "built in" if row.built_in else "yours, shadowing" if row.shadows else "yours"


def _today(row: Alias) -> str:
    if row.route:
        return row.route.full_name
    if row.problem is None:
        return "that file"
    return {"MISSING_KEY": "no key", "BAD_MODEL": "not found"}.get(row.problem.code, "unknown")
