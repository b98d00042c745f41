"""The base of a plug-in's view."""

from collections.abc import Iterator

from pydantic import JsonValue

from council.projections.sheet_view import SheetView
from council.projections.view import Page
from council.schemas.runs import PluginResult


class View(SheetView):
    """Give it `head` and `sections`, and it writes the reports, result.json and every reply."""

    KIND = "Council"
    RESULT = "result.json"
    FILES = (RESULT, "reply-*.md")

    @property
    def verdict(self) -> str | None:
        """What the flow returned: at the run's end, or for the draft that waits for approval."""
        if self.state.end and self.state.end.verdict:
            return self.state.end.verdict
        return self.state.requests[-1].verdict if self.state.requests else None

    def data(self) -> JsonValue:
        """Returns what result.json holds under `data`, for programs to read."""
        return None

    def result(self) -> PluginResult:
        keys, protocol = self.opening_keys(), self.request.spec.protocol
        return PluginResult(**keys, protocol=protocol, verdict=self.verdict, data=self.data())

    def working_papers(self) -> Iterator[Page]:
        for stage in self.state.stages:
            if "." not in stage:  # its later rounds come with it
                yield from self.transcripts(stage, f"reply-{stage}-{{}}.md")
