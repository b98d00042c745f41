from cyclopts import App

from council.clients.cli.output import Json, emit, say, table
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
        [[row.name, _whose(row), row.target, _today(row)] for row in rows],
    )


@command.command(name="set")
def set_(
    name: str,
    target: str,
    /,
    *,
    pin: bool = False,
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
    no_validate_model
        Do not check it against the provider's list.
    """
    from council.clients.cli.council import with_council
    from council.clients.models.naming import save_alias

    check = not no_validate_model
    with_council(lambda c: save_alias(c.session, name, target, pin=pin, check=check))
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


def _whose(row: Alias) -> str:
    return "built in" if row.built_in else "yours, shadowing" if row.shadows else "yours"


def _today(row: Alias) -> str:
    if row.route:
        return f"{row.route.provider}/{row.route.model_id}"
    if row.problem is None:
        return "that file"
    return {"MISSING_KEY": "no key", "BAD_MODEL": "not found"}.get(row.problem.code, "unknown")
