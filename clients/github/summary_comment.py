"""Keeps a check's one comment in the conversation, and in it what its findings' ids have meant."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from pydantic import TypeAdapter, ValidationError

from council.clients.github import page
from council.clients.github.outcome import GateOutcome
from council.clients.github.rest import ATTEMPTS, Rest, Unsure, is_by
from council.clients.github.threads import key_of
from council.schemas.github import Summary

_MARKER = re.compile(r"<!-- durable-council (\S+) -->")
_HISTORY = re.compile(r".*\n<!-- ids (\S+) -->")
_SUMMARIES = TypeAdapter(list[Summary])
_HISTORY_BYTES = 16_000
_MOST_IDS = 500  # whose keys fit in that


class SummaryComment:
    """Ids are kept here and not in the state, so that they are always those that people saw."""

    def __init__(self, rest: Rest, name: str) -> None:
        self._rest, self.name = rest, name
        self._path = f"issues/{rest.job.pull.number}/comments"
        self._read()

    def _read(self) -> None:
        self.conversation: list[dict[str, Any]] = list(self._rest.pages(self._path))
        marked = [(m[1], c) for c in self.conversation if (m := _MARKER.match(c["body"] or ""))]
        login = self._rest.login() if marked else ""
        self._by_check = {
            unquote(name): comment
            for name, comment in reversed(marked)
            if is_by(comment["user"], login)
            or (unquote(name) != self.name and (comment["user"] or {}).get("type") == "Bot")
        }
        self._histories = {name: _history(c["body"]) for name, c in self._by_check.items()}

    @property
    def checks(self) -> set[str]:
        """The names of the pull request's councils."""
        return {self.name, *self._by_check}

    def keys_shown(self, check: str, at: datetime) -> dict[str, str]:
        """By id, the findings that this check's comment showed then."""
        return next((s.keys for s in reversed(self._histories.get(check, [])) if s.at <= at), {})

    def post(self, outcome: GateOutcome, max_bytes: int) -> None:
        for attempt in range(1, ATTEMPTS + 1):
            comment = {"body": self._body(outcome, max_bytes)}
            if ours := self._by_check.get(self.name):
                self._rest.call("PATCH", f"issues/comments/{int(ours['id'])}", comment)
                return
            try:
                self._rest.call("POST", self._path, comment, repeatable=False)
                return
            except Unsure:  # it may be there after all, so look before posting another
                if attempt == ATTEMPTS:
                    raise
                self._read()

    def _body(self, outcome: GateOutcome, max_bytes: int) -> str:
        history = list(self._histories.get(self.name, []))
        shown = [point.finding for point in outcome.points]
        findings = {f.id: f for f in [*shown, *(outcome.report.findings if outcome.report else [])]}
        keys = {name: key_of(findings[name]) for name in list(findings)[:_MOST_IDS]}
        if outcome.report and not (history and history[-1].keys == keys):
            history.append(Summary(at=datetime.now(UTC).replace(microsecond=0), keys=keys))
        head = f"<!-- durable-council {quote(self.name)} -->\n{_written(history)}"
        return head + page.render(self._rest.job, outcome, max_bytes - len(head))


def _history(body: str) -> list[Summary]:
    if found := _HISTORY.match(body):
        with suppress(ValidationError):
            return _SUMMARIES.validate_json(found[1])
    return []


def _written(history: Sequence[Summary]) -> str:
    """The latest that fit."""
    texts = (_SUMMARIES.dump_json(list(history[at:])).decode() for at in range(len(history)))
    return next((f"<!-- ids {text} -->\n" for text in texts if len(text) <= _HISTORY_BYTES), "")
