from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import File, Path, file_not_run
from council.clients.cli.output import Json, emit, write_exactly, write_file
from council.schemas.errors import at_most_one


def command(
    verdict: Path,
    /,
    *,
    md: bool = False,
    html: bool = False,
    sarif: bool = False,
    out: Annotated[File | None, Parameter(alias="-o")] = None,
    json: Json = False,
) -> None:
    """Render a verdict file as a report. `council read` prints a run's own.

    Example: council report verdict.json --html -o report.html

    Parameters
    ----------
    md
        As Markdown, which is the default unless --out ends in .html or .sarif.
    html
        As one self-contained page.
    sarif
        As SARIF 2.1.0, with each grounded finding on its file and line.
    out
        Write it here, and not to standard output.
    """
    from council.clients.api.documents import read_document
    from council.inputs.sources import names_a_file
    from council.projections.reports.review import render_html, render_markdown
    from council.projections.review.sarif import render_sarif
    from council.schemas.runs import FileContent
    from council.schemas.verdict import Verdict

    forms = {"md": md, "html": html, "sarif": sarif}
    at_most_one(**forms)
    ending = out.rpartition(".")[2].lower() if out else ""
    by_ending = ending if ending in forms else "md"
    form = next((name for name, given in forms.items() if given), by_ending)
    name = f"report.{form}"
    own = "verdict.json | council report - --sarif" if form == "sarif" else name
    document = read_document(file_not_run(verdict, own), Verdict, "a verdict")
    if form == "sarif":
        content = render_sarif(document, names_a_file)
    else:
        content = render_html(document) if form == "html" else render_markdown(document)
    if out:
        write_file(out, content)
    if json:
        emit(FileContent(run_id=document.run_id, name=name, content=content))
    elif not out:
        write_exactly(content)
