from typing import TYPE_CHECKING

from council.clients.cli.flags import RunId
from council.clients.cli.output import Json, emit, write_exactly

if TYPE_CHECKING:
    from council.clients.api.run import Run


def command(run: RunId = "last", name: str = "report.md", /, *, json: Json = False) -> None:
    """Print one of a run's documents, straight from the store.

    Example: council read last verdict.json

    Parameters
    ----------
    name
        A file name of the run folder (report.md).
    """
    from council.clients.cli.council import with_run
    from council.schemas.runs import FileContent

    async def read(found: "Run") -> FileContent:
        return FileContent(run_id=found.id, name=name, content=await found.read(name))

    file = with_run(run, read)
    if json and not name.endswith(".json"):
        emit(file)
    else:
        write_exactly(file.content)
