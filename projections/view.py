"""The base class of every protocol's view of a run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

from pydantic import BaseModel

from council.projections.legs import budget_refusals, chair_attempts, leg_rows
from council.projections.state import LegState, RunState, fold
from council.rules.models.seats import slug
from council.rules.steps import CHAIR, StepContext
from council.rules.text.printable import one_line
from council.schemas.approval import ApprovalRow
from council.schemas.base import TextHash
from council.schemas.errors import BUGS, CouncilError, Exit, describe_bug
from council.schemas.events import Event
from council.schemas.requests import Request
from council.schemas.runs import RunDocument, SnapshotDocument
from council.schemas.verdict import ShownStatus
from council.store.database import StoreUnavailable
from council.store.store import MissingText

MANIFEST = "run.json"
LOG = "events.jsonl"
REPORT = "report.html"
SNAPSHOT = "snapshot.json"


@dataclass(frozen=True)
class Page:
    """A document of the run folder, rendered only when it is wanted."""

    name: str
    render: Callable[[], str]
    settled: bool = False
    """It will never change again."""


class ViewFault(CouncilError):
    """A bug in a protocol's view. It costs documents, and never the run."""


def view_fault(request: Request, error: BaseException) -> ViewFault:
    if isinstance(error, ViewFault):
        return error
    return ViewFault(
        "INTERNAL",
        f"The view of {request.spec.protocol} failed: {one_line(describe_bug(error))}.",
        f"Nothing is lost. Once that is mended: council rebuild {request.run_id}",
    )


def as_json(document: BaseModel) -> str:
    return document.model_dump_json(indent=2) + "\n"


class RunView:
    """A pure function of a run's events and texts. Each protocol adds its own documents."""

    FILES: ClassVar[Sequence[str]] = ()
    """Patterns for the names of its own documents, so that none replaces a user's file."""

    def __init__(self, state: RunState, read: Callable[[TextHash], str]) -> None:
        self.state = state
        self.request = state.request
        self._damaged: set[TextHash] = set()
        noting = partial(_noting_damage, read, self._damaged)
        self.context = StepContext(state.snapshot(), cache(noting))
        self.done_without: list[MissingText] = []
        """The texts that could not be read, where a document was rendered all the same."""
        self.fault: CouncilError | None = None
        """Why the protocol's own part is lacking: it is not installed, or its view has a bug."""

    @property
    def lacks_texts(self) -> bool:
        """Of a run that has ended, the store has lost a text, or one has proved damaged."""
        return bool(self.state.end and (self._damaged or self.state.lacks_texts))

    @contextmanager
    def tolerantly(self) -> Iterator[None]:
        """Notes a lost text or a bug in the protocol's view, and goes on."""
        try:
            yield
        except MissingText as error:
            self.done_without.append(error)
        except StoreUnavailable:
            raise
        except BUGS as error:
            self.fault = self.fault or view_fault(self.request, error)

    def pages(self) -> list[Page]:
        """The manifest comes last, so a folder that says a run has ended is complete."""
        own: list[Page] = []
        with self.tolerantly():
            for page in self.own_pages():
                own.append(replace(page, render=partial(self._render, page)))
        if self.request.snapshot:
            own.append(Page(SNAPSHOT, self._snapshot, settled=True))
        log = Page(LOG, lambda: "".join(e.model_dump_json() + "\n" for e in self.state.events))
        return [*own, log, Page(MANIFEST, lambda: as_json(self.manifest()))]

    def _snapshot(self) -> str:
        assert self.context.repository
        snapshot = self.context.repository.snapshot
        listing = SnapshotDocument(
            run_id=self.request.run_id,
            files=list(snapshot.files),
            changed=list(snapshot.diffs),
            left_out=snapshot.left_out,
        )
        return as_json(listing)

    def _render(self, page: Page) -> str:
        try:
            return page.render()
        except (MissingText, StoreUnavailable):
            raise
        except BUGS as error:
            raise view_fault(self.request, error) from error

    def own_pages(self) -> Iterator[Page]:
        return iter(())

    def own_facts(self) -> dict[str, Any]:
        """The protocol's keys of run.json."""
        return {}

    def closing_events(self) -> list[Event]:
        """Summaries that are stored as the run ends."""
        return []

    def headline(self) -> str:
        """The result in one line."""
        return ""

    def answer(self) -> str | None:
        """Set where the result is one text, which is then all that goes to standard output."""
        return None

    def highlights(self) -> list[str]:
        """The few lines of the result that a terminal shows."""
        return []

    @property
    def title(self) -> str:
        with self.tolerantly():
            return self.context.text(self.request.title)
        return ""

    @property
    def last_word(self) -> tuple[str, TextHash, TextHash] | None:
        """The chair's model, brief and ruling. Of a run with no chair, its last answer's."""
        for leg in reversed(self.state.legs.values()):
            end = leg.outcome
            if end and end.text and (leg.start.seat == CHAIR) == bool(self.request.chair):
                return end.model, leg.start.prompt, end.text
        return None

    @property
    def shown_status(self) -> ShownStatus:
        """As reports put it."""
        status = self.state.status
        return "failed" if status == "refused" else "running" if status == "paused" else status

    def manifest(self) -> RunDocument:
        own, title = {}, self.title
        with self.tolerantly():  # the manifest is what reports that loss
            own = self.own_facts()
        state = fold(self.state.events, lacks_texts=True) if self._damaged else self.state
        request, end = self.request, state.end
        own.setdefault("exit_code", end.exit_code if end else Exit.WAITING if state.gate else None)
        return RunDocument(
            run_id=request.run_id,
            protocol=request.spec.protocol,
            title=title,
            status=state.status,
            verdict=end.verdict if end else None,
            error=end.error if end else None,
            degrades=state.losses,
            scripted=request.scripted,
            created_at=request.created_at,
            completed_at=end.ts if end else None,
            bench=[seat.alias for seat in request.seats],
            chair=request.chair,
            seats=request.seats,
            routes=list(state.routes.values()),
            options=request.options,
            seed=request.seed,
            stages=list(state.stages.values()),
            legs=leg_rows(state),
            usage=state.spend,
            out_dir=request.out_dir,
            tag=request.tag,
            retry_of=next(iter(request.ancestors), None),
            pack=request.pack,
            template=request.template,
            approvals=self.approvals(),
            budget_refusals=budget_refusals(state),
            chair_attempts=chair_attempts(state),
            stuck=state.outage,
            awaited=state.awaited,
            **own,
        )

    def approvals(self) -> list[ApprovalRow]:
        rows = {e.round: ApprovalRow(round=e.round, requested_at=e.ts) for e in self.state.requests}
        for event in self.state.answers:
            given, note = event.approval, None
            with self.tolerantly():
                note = self.context.text(given.note) if given.note else None
            answer = {"answer": given.answer, "by": given.by, "answered_at": event.ts, "note": note}
            rows[given.round] = rows[given.round].model_copy(update=answer)
        return list(rows.values())

    def packet(self, name: str, leg: LegState) -> Page:
        """Exactly what a leg was sent."""
        parts = leg.start.opening or self.request.opening, leg.start.prompt
        return Page(
            _in_round(name, leg), lambda: "".join(map(self.context.text, parts)), settled=True
        )

    def transcripts(self, stage: str, name: str) -> Iterator[Page]:
        """Each leg's reply as it was given. `{}` in `name` stands for the leg."""
        for leg in self.state.legs_of(stage):
            if leg.outcome and leg.outcome.text:
                file = _in_round(name.format(slug(leg.start.leg)), leg)
                yield Page(file, partial(self._transcript, leg), settled=True)

    def _transcript(self, leg: LegState) -> str:
        assert leg.outcome and leg.outcome.text
        text = self.context.text(leg.outcome.text).rstrip("\n") + "\n"
        if leg.outcome.cut:
            text += "\n---\n\nThe reply was cut off here.\n"
        if leg.outcome.conformance == "repaired" and leg.outcome.value:
            value = self.context.text(leg.outcome.value)
            text += f"\n---\n\nAs repaired:\n\n```json\n{value}\n```\n"
        return text


def _noting_damage(read: Callable[[TextHash], str], damaged: set[TextHash], name: TextHash) -> str:
    """Only reading a text shows that it is damaged, and the manifest must then say so."""
    try:
        return read(name)
    except MissingText as error:
        if error.damaged:
            damaged.add(name)
        raise


def _in_round(name: str, leg: LegState) -> str:
    """`chair-output.md` is `chair-output.2.md` in the stage `chair.2`."""
    _, dot, number = leg.start.stage.partition(".")
    return f"{name.removesuffix('.md')}{dot}{number}.md"
