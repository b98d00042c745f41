from cyclopts import App

from council.clients.api import templates
from council.clients.cli.output import Json, emit, say, table, write_exactly
from council.rules.text.printable import one_line
from council.schemas.packs import Templates
from council.worker.config.settings import Settings

command = App(name="template", help="List or show prompt templates.")


@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """List the built-in templates and your own.

    Example: council template list
    """
    settings = Settings.load()
    found = templates.all_templates(settings)
    if json:
        emit(Templates(templates=found))
        return
    rows = [
        [
            t.name,
            "built-in" if t.built_in else "yours",
            ", ".join(t.variables),
            one_line(t.text.partition("\n")[0], 60),
        ]
        for t in found
    ]
    table(["Name", "From", "Variables", "Opens with"], rows)
    say(f"\nYour own are NAME.md in {templates.folder(settings)}", "dim")


@command.command
def show(name: str, /, *, json: Json = False) -> None:
    """Print a template's text.

    Example: council template show security-review
    """
    found = templates.load(Settings.load(), name)
    if json:
        emit(Templates(templates=[found]))
    else:
        write_exactly(found.text)
