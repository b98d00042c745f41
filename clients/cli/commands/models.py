from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.commands.doctor import show_checkup
from council.clients.cli.output import Json, emit, note, say, table
from council.clients.cli.prices import RATES, rates
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError, Exit, at_most_one
from council.schemas.providers import Shelf
from council.schemas.setup import Catalogue, Downloaded

if TYPE_CHECKING:
    from council.clients.session import Session


def command(
    *,
    search: Annotated[str, Parameter(metavar="WORDS")] = "",
    refresh: bool = False,
    check: bool = False,
    download: Annotated[str | None, Parameter(metavar="NAME")] = None,
    json: Json = False,
) -> int:
    """Search the catalogue of models and prices.

    Example: council models --search sonnet

    Parameters
    ----------
    search
        Only models whose full name holds all of these words.
    refresh
        Fetch the lists now. Otherwise a built-in provider's may be up to a day old.
    check
        Check your aliases and presets against fresh lists, and exit 1 if one is broken.
    download
        Fetch a gguf: model, or those of a preset such as embedded, without being asked.
    """
    from council.clients.cli.council import with_council

    at_most_one(search=search, check=check, download=download)
    if check:
        from council.clients.doctor.checks import summed_up
        from council.clients.doctor.models import check_names

        checks = with_council(lambda council: check_names(council.session, refresh=True))
        return show_checkup(summed_up(checks), json)
    if download:
        from council.clients.models.gguf import fetch_ahead

        files = [str(p) for p in with_council(lambda c: fetch_ahead(c.session, download))]
        emit(Downloaded(files=files)) if json else say("\n".join(files))
        return Exit.COMPLETE
    shelves = with_council(lambda council: _shelves(council.session, refresh))
    found = Catalogue(providers=[_matching(shelf, search) for shelf in shelves])
    emit(found) if json else _show(found, search)
    return Exit.COMPLETE


async def _shelves(session: "Session", refresh: bool) -> list[Shelf]:
    shelves = await session.gateway.shelves(refresh=refresh)
    if not shelves:
        note("No key or server is set up, so this is OpenRouter's public list.")
        shelves = [await session.gateway.public_shelf(refresh=refresh)]
    problems = [shelf.problem for shelf in shelves if shelf.problem and not shelf.models]
    if len(problems) == len(shelves):
        raise CouncilError.of(problems[0])
    for shelf in shelves:
        if shelf.problem:
            old = f" Its list of {shelf.fetched_at:%Y-%m-%d} is shown." if shelf.fetched_at else ""
            note(f"{shelf.problem.message}{old} {shelf.problem.hint}", style="yellow")
    return shelves


def _matching(shelf: Shelf, search: str) -> Shelf:
    words = search.casefold().split()
    models = [
        model
        for model in sorted(shelf.models, key=lambda model: model.id)
        if all(word in f"{shelf.provider}/{model.id}".casefold() for word in words)
    ]
    return shelf.model_copy(update={"models": models})


def _show(found: Catalogue, search: str) -> None:
    rows = [
        [f"{shelf.provider}/{m.id}", f"{m.context:,}" if m.context else "unknown", rates(m.price)]
        for shelf in found.providers
        for m in shelf.models
    ]
    if rows:
        return table(["Model", "Context", RATES], rows)
    return note(f"No model matches '{one_line(search, 80)}'." if search else "No model is listed.")
