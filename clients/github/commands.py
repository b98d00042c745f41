"""Reads `/council deny` and `/council reopen` from the comments of those who may write."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from council.clients.github.rest import Rest, Undelivered
from council.clients.github.threads import Threads, key_of
from council.rules.scoring.standing import grouped
from council.rules.secrets import redact
from council.rules.text.printable import one_line
from council.schemas.github import Summary
from council.schemas.verdict import Verdict

_COMMAND = re.compile(r"\s*/council\s+(deny|reopen)\b[\s:,]*(.*)", re.DOTALL | re.IGNORECASE)
_IDS = re.compile(r"((?:`?(?:R\d+)?[A-Z]\d+\b`?[\s,+:]*)+)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Command:
    comment: str
    by: str
    at: datetime
    denies: bool
    note: str | None
    key: str | None = None
    """Of the finding that it replies to."""
    ids: Collection[str] = ()
    """Those that a comment in the conversation names."""

    def findings_in(self, verdict: Verdict, summaries: Sequence[Summary]) -> list[str]:
        """With their duplicates. An id means what it did in the summary that was then shown."""
        shown = next((s.keys for s in reversed(summaries) if s.at <= self.at), {})
        keys = {self.key, *map(shown.get, self.ids)}
        return [
            finding.id
            for group in grouped(verdict)
            if any(key_of(member) in keys for member in group.members)
            for finding in group.members
        ]


def commands(rest: Rest, threads: Threads, obeyed: Collection[str]) -> list[Command]:
    """Oldest first."""

    @cache
    def may_write(login: str) -> bool:
        try:
            found = rest.call("GET", f"collaborators/{quote(login, safe='')}/permission")
        except Undelivered as error:
            if error.status != 404:
                raise
            return False
        return found["permission"] in ("admin", "write")

    given = [command for command in _given(rest, threads) if command.comment not in obeyed]
    return sorted((c for c in given if may_write(c.by)), key=lambda command: command.at)


def _given(rest: Rest, threads: Threads) -> Iterator[Command]:
    keys = {comment["id"]: key for key, comment in threads.ours.items()}
    for comment in threads.comments:
        if (key := keys.get(comment.get("in_reply_to_id"))) and (said := _said(comment)):
            yield _command(comment, "reply", said[1], said[2], key=key)
    for comment in rest.pages(f"issues/{threads.job.pull.number}/comments"):
        if said := _said(comment):
            ids, note = named.groups() if (named := _IDS.match(said[2])) else ("", "")
            yield _command(comment, "comment", said[1], note, ids=re.findall(r"\w+", ids))


def _said(comment: dict[str, Any]) -> re.Match[str] | None:
    return _COMMAND.match(comment["body"] or "") if comment["user"] else None


def _command(comment: dict[str, Any], kind: str, word: str, note: str, **about: Any) -> Command:
    return Command(
        comment=f"{kind} {comment['id']}",
        by=comment["user"]["login"],
        at=datetime.fromisoformat(comment["created_at"]),
        denies=word.lower() == "deny",
        note=one_line(redact(note), 2000) or None,
        **about,
    )
