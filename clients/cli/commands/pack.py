from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from council.clients.api import packs, templates
from council.clients.cli.flags import Packable, split
from council.clients.cli.output import Json, emit, note, say, table
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.packs import Pack, PackKind, Packs
from council.schemas.requests import FailOn, Request
from council.schemas.rounds import ReviewSource
from council.schemas.scales import Intent
from council.worker.config.settings import Settings

if TYPE_CHECKING:
    from council.clients.api.run import Run

command = App(name="pack", help="Save, list, show or remove sets of flags.")


@command.command
def save(
    name: str,
    /,
    *,
    kind: Literal["run", "ask", PackKind] | None = None,
    from_run: Annotated[str | None, Parameter(metavar="RUN")] = None,
    description: str | None = None,
    pack_version: Annotated[str, Parameter(metavar="VERSION")] = "1.0.0",
    template: Annotated[str | None, Parameter(metavar="NAME")] = None,
    intent: Intent | None = None,
    debate: Annotated[bool | None, Parameter(negative="--no-debate")] = None,
    critic: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    lenses: Annotated[list[str] | None, Parameter(metavar="A,B,C")] = None,
    fail_on: FailOn | None = None,
    in_parts: Annotated[bool | None, Parameter(name="--split", negative="--no-split")] = None,
    flags: Packable = Packable(),
) -> None:
    """Save the seats and limits given here, or those of an earlier run, under a name.

    Example: council pack save nightly --from-run last --max-cost 2

    Parameters
    ----------
    kind
        The command that it is for (run). `council` and `solo` are the names in its file.
    from_run
        Start from this run's settings.
    """
    from council.clients.cli.council import with_run

    settings, kept = Settings.load(), packs.Flags()
    packs.path_of(settings, name)

    async def read(run: "Run") -> tuple[Request, ReviewSource | None]:
        from council.projections.review.view import ReviewView

        view = await run.view()
        return run.request, view.source if isinstance(view, ReviewView) else None

    request, source = with_run(from_run, read) if from_run else (None, None)
    own_kind: PackKind = "council"
    if request:
        own_kind, kept = packs.flags_of_run(request, source)
        if not source:
            note("That run does not record its --repo folder or globs, so none is taken over.")
    if kind:
        own_kind = packs.KINDS[kind] if kind == "run" or kind == "ask" else kind
    # A value that is out of range is refused now, and not at the pack's first use.
    flags.options(request.options if request else None)
    typed = asdict(flags) | {"json": False, "models": split(flags.models), "lenses": split(lenses)}
    typed |= {"repo": flags.repo_setting, "no_repo": False}
    typed |= {"intent": intent, "debate": debate, "critic": critic, "fail_on": fail_on}
    typed |= {"template": template, "split": in_parts}
    named = template or kept.get("template")
    if named and named not in {each.name for each in templates.all_templates(settings)}:
        message = f"A pack names its template, and none is saved as '{one_line(named, 60)}'."
        raise CouncilError("BAD_ARGS", message, f"Put it in {templates.folder(settings)}.")
    given = packs.only_set(typed)
    displaced = packs.displaced_by(given)
    given |= {key: value for key, value in kept.items() if key not in displaced}
    pack = packs.pack_of(name, pack_version, own_kind, description, given)
    replaced = packs.path_of(settings, name).exists()
    path = packs.save(settings, pack)
    _report(
        [pack],
        f"{'Replaced' if replaced else 'Saved'} {path}. Use it with --pack {name}.",
        flags.json,
    )


@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """List the saved packs.

    Example: council pack list
    """
    settings, found = Settings.load(), []
    for path in sorted(packs.folder(settings).glob("*.json")):
        try:
            found.append(packs.load(settings, str(path)))
        except CouncilError as error:
            note(error.message, "yellow")
    if json or not found:
        _report(found, "There are none. Make one with `council pack save NAME`.", json)
    else:
        rows = [[pack.name, pack.kind, pack.version, pack.description or ""] for pack in found]
        table(["Name", "Kind", "Version", "Description"], rows)


@command.command
def show(name: str, /, *, json: Json = False) -> None:
    """Show a pack, by name or path.

    Example: council pack show nightly
    """
    pack = packs.load(Settings.load(), name)
    _report([pack], pack.model_dump_json(indent=2), json)


@command.command(alias="rm")
def remove(name: str, /, *, json: Json = False) -> None:
    """Remove a saved pack.

    Example: council pack remove nightly
    """
    packs.remove(Settings.load(), name)
    _report([], f"Removed {name}.", json)


def _report(found: list[Pack], words: str, json: bool) -> None:
    if json:
        emit(Packs(packs=found))
    else:
        say(words)
