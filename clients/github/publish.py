"""Tells GitHub: the check, the comments, the summary and the step's outputs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from council.clients.github import page
from council.clients.github.job import ActionJob
from council.clients.github.outcome import GateOutcome
from council.clients.github.rest import Rest, Undelivered
from council.clients.github.runner import Kind, Runner
from council.clients.github.summary_comment import SummaryComment
from council.clients.github.threads import Threads
from council.projections.reports.points import Place, Point
from council.projections.review.sarif import render_sarif
from council.rules.text.printable import one_line, plural
from council.schemas.github import GateDocument

# GitHub's limits. Those that it states in characters are kept in bytes, which is never more.
_ANNOTATIONS_A_REQUEST = 50
_TITLE = 255
_BODY = 65_535
_SUMMARY = 1_000_000
_CHECK_LEVELS = {"error": "failure", "warning": "warning", "note": "notice"}
_KINDS: dict[str, Kind] = {"error": "error", "warning": "warning", "note": "notice"}


def publish(job: ActionJob, runner: Runner, outcome: GateOutcome, name: str) -> GateDocument:
    """Each part is tried whatever became of the others. What needs no network goes first."""
    folder = outcome.run.out_dir if outcome.run else None
    folder = folder if folder and Path(folder).is_dir() else None
    sarif, annotated, is_latest = None, False, False
    if folder and outcome.report and outcome.verdict:  # an empty file would close earlier alerts
        with _trying("The SARIF file", outcome):
            path = Path(folder) / "report.sarif"
            path.write_text(render_sarif(outcome.report, outcome.files.__contains__), "utf-8")
            sarif = str(path)
    with _trying("The job summary", outcome):
        runner.summarise(page.render(job, outcome, _SUMMARY))
    with _trying("The step's outputs", outcome):
        runner.set_outputs(
            verdict=outcome.verdict,
            conclusion=outcome.conclusion,
            degraded=str(outcome.degraded).lower(),
            run_id=outcome.run.run_id if outcome.run else None,
            folder=folder,
            sarif=sarif,
        )
    with closing(Rest(job)) as rest:
        with _trying("The check", outcome):
            _post_check(rest, outcome, name)
            annotated = True
        with _trying("The comment", outcome):
            if is_latest := rest.is_at_head():
                SummaryComment(rest, name).post(outcome, _BODY)
            else:
                runner.log("The pull request has a newer commit, so its comment is left alone.")
        if is_latest and outcome.report and not outcome.error:
            with _trying("The review comments", outcome):
                threads = Threads(rest, name)
                if not threads.settle(outcome.report, outcome.fixed):
                    runner.log(
                        "Settled threads are marked. To resolve them takes `contents: write`."
                    )
                threads.post(outcome.points)
    _announce(runner, outcome, name, with_findings=not annotated)
    return GateDocument(
        pull_request=job.pull.number,
        head=job.pull.head.sha,
        run_id=outcome.run.run_id if outcome.run else None,
        verdict=outcome.verdict,
        degraded=outcome.degraded,
        error=outcome.error.problem if outcome.error else None,
        fail_on=outcome.fail_on,
        passed=outcome.passed,
        conclusion=outcome.conclusion,
        title=outcome.title,
        folder=folder,
        sarif=sarif,
        undelivered=outcome.undelivered,
        exit_code=outcome.exit_code,
    )


@contextmanager
def _trying(what: str, outcome: GateOutcome) -> Iterator[None]:
    try:
        yield
    except Undelivered as error:
        outcome.undelivered.append(f"{what} could not be posted. {error}")
    except OSError as error:
        outcome.undelivered.append(f"{what} could not be written: {error.strerror}.")
    except (ValueError, LookupError, TypeError):
        outcome.undelivered.append(f"{what} could not be posted. The answer was not GitHub's.")


def _marks(outcome: GateOutcome) -> list[tuple[Point, Place]]:
    return [(point, place) for point in outcome.points for place in point.places]


def _title(point: Point) -> str:
    return one_line(f"{point.finding.id}: {point.label}", _TITLE)


def _post_check(rest: Rest, outcome: GateOutcome, name: str) -> None:
    annotations = [
        {
            "path": place.file,
            "start_line": place.line,
            "end_line": place.end_line,
            "annotation_level": _CHECK_LEVELS[point.level],
            "title": _title(point),
            "message": page.shortened(point.text) or point.label,
        }
        for point, place in _marks(outcome)
    ]
    summary = page.render(rest.job, outcome, _BODY)

    def output(start: int) -> dict[str, Any]:
        batch = annotations[start : start + _ANNOTATIONS_A_REQUEST]
        return {"title": outcome.title, "summary": summary, "annotations": batch}

    check = {
        "name": name,
        "head_sha": rest.job.pull.head.sha,
        "status": "completed",
        "conclusion": outcome.conclusion,
        "details_url": rest.job.page,
        "output": output(0),
    }
    created = rest.call("POST", "check-runs", check)
    for start in range(_ANNOTATIONS_A_REQUEST, len(annotations), _ANNOTATIONS_A_REQUEST):
        rest.call("PATCH", f"check-runs/{int(created['id'])}", {"output": output(start)})


def _announce(runner: Runner, outcome: GateOutcome, name: str, *, with_findings: bool) -> None:
    said = f"{outcome.title}. {outcome.error or ''}".strip()
    if outcome.conclusion == "success":
        runner.log(said)
    else:
        runner.annotate("warning" if outcome.passed else "error", said, title=name)
    for failure in outcome.undelivered:
        runner.annotate("warning", failure, title=name)
    shown = [
        runner.annotate(
            _KINDS[point.level],
            page.shortened(point.text),
            file=place.file,
            line=place.line,
            endLine=place.end_line,
            title=_title(point),
        )
        for point, place in (_marks(outcome) if with_findings else [])
    ]
    if hidden := shown.count(False):
        runner.log(f"GitHub has no room for {plural(hidden, 'more annotation')}: see the summary.")
