"""The base class of the views whose report is a sheet."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from council.projections.legs import leg_rows
from council.projections.reports.cost import bill
from council.projections.reports.notices import (
    approval_notices,
    earned,
    loss_notices,
    status_notices,
)
from council.projections.reports.sheet import Head, Section, Sheet, render_html, render_markdown
from council.projections.reports.timeline import timeline
from council.projections.view import REPORT, Page, RunView, as_json
from council.schemas.runs import Result


class SheetView(RunView, ABC):
    KIND: ClassVar[str]
    RESULT: ClassVar[str]
    """The name of its JSON document."""

    @abstractmethod
    def result(self) -> Result: ...

    @abstractmethod
    def head(self) -> Head: ...

    @abstractmethod
    def sections(self) -> list[Section]: ...

    @abstractmethod
    def working_papers(self) -> Iterator[Page]: ...

    def own_pages(self) -> Iterator[Page]:
        yield from self.working_papers()
        if self.state.is_at_rest or self.state.requests:
            yield Page(self.RESULT, lambda: as_json(self.result()))
            yield Page("report.md", lambda: render_markdown(self.sheet()))
            yield Page(REPORT, lambda: render_html(self.sheet()))

    def headline(self) -> str:
        head = self.head()
        return f"{head.label}: {head.headline}"

    def opening_keys(self) -> dict[str, Any]:
        """The keys of every `Result`."""
        manifest = self.manifest()
        return {name: getattr(manifest, name) for name in Result.model_fields}

    def sheet(self) -> Sheet:
        state, request, legs, head = self.state, self.request, leg_rows(self.state), self.head()
        error = state.end.error if state.end else None
        bench = [("Models", ", ".join(dict.fromkeys(seat.alias for seat in request.seats)))]
        bench += [("Chair", leg.model) for leg in legs if leg.role == "chair"][-1:]
        retry = [f"retry of {request.ancestors[0]}"] if request.ancestors else []
        notices = [
            *status_notices(self.shown_status, error),
            *head.cautions,
            *loss_notices(state.losses),
            *approval_notices(self.approvals()),
        ]
        tone = "bad" if error else earned(head.tone, self.shown_status, notices)
        return Sheet(
            kind=self.KIND,
            title=self.title,
            byline=[f"run {request.run_id}", f"{request.created_at:%Y-%m-%d %H:%M} UTC", *retry],
            status=self.shown_status,
            scripted=request.scripted,
            head=replace(head, tone=tone),
            notices=notices,
            bench=bench if legs else [],
            sections=[section for section in self.sections() if section],
            timeline=timeline(legs),
            bill=bill(
                ((leg.model, leg.usage) for leg in legs), state.spend, request.options.max_cost
            ),
        )
