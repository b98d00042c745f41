"""Reads `/council deny` and `/council reopen` from the comments of those who may write."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from council.clients.github.rest import Rest, Undelivered
from council.clients.github.summary_comment import SummaryComment
from council.clients.github.threads import Threads, key_of
from council.rules.scoring.standing import grouped
from council.rules.secrets import redact
from council.rules.text.printable import one_line
from council.schemas.verdict import Verdict

_COMMAND = re.compile(r"\s*/council\s+(deny|reopen)\b[\s:,]*(.*)", re.DOTALL | re.IGNORECASE)
_IDS = r"((?:`?(?:R\d+)?[A-Z]\d+\b`?[\s,+:]*)+)(.*)"
_NAMES_NONE = "names no finding of the summary. Give its id, or reply to it."


@dataclass(frozen=True)
class Command:
    comment: str
    by: str
    at: datetime
    denies: bool
    note: str | None
    keys: Collection[str | None]
    """Of the findings that it replies to, or names."""
    trouble: str | None = None
    """What to tell of one in the conversation, if it finds nothing."""

    def findings_in(self, verdict: Verdict) -> list[str]:
        """With their duplicates."""
        return [
            finding.id
            for group in grouped(verdict)
            if any(key_of(member) in self.keys for member in group.members)
            for finding in group.members
        ]


def commands(
    rest: Rest, threads: Threads, summary: SummaryComment, obeyed: Collection[str]
) -> list[Command]:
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

    given = [command for command in _given(threads, summary) if command.comment not in obeyed]
    return sorted((c for c in given if may_write(c.by)), key=lambda command: command.at)


def _given(threads: Threads, summary: SummaryComment) -> Iterator[Command]:
    keys = {comment["id"]: key for key, comment in threads.ours.items()}
    for comment in threads.comments:
        if (key := keys.get(comment.get("in_reply_to_id"))) and (said := _said(comment)):
            yield _command(comment, "reply", said[1], said[2], keys=[key])
    for comment in summary.conversation:
        if said := _said(comment):
            yield from _by_id(comment, said, summary)


def _by_id(
    comment: dict[str, Any], said: re.Match[str], summary: SummaryComment
) -> Iterator[Command]:
    """An id means what it did in the summary that was then shown. A check's name may come first."""
    names = "|".join(map(re.escape, sorted(summary.checks, key=len, reverse=True)))
    if not (named := re.match(rf"(?:`?((?i:{names}))`?[\s:,]+)?{_IDS}", said[2], re.DOTALL)):
        yield _command(comment, "comment", said[1], "", keys=[], trouble=_NAMES_NONE)
        return
    check, ids, at = named[1], re.findall(r"\w+", named[2]), _time_of(comment)
    own = summary.keys_shown(summary.name, at)
    rivals = [summary.keys_shown(other, at) for other in summary.checks - {summary.name}]
    theirs = [] if check else [name for name in ids if any(name in keys for keys in rivals)]
    if (check or summary.name).lower() != summary.name.lower() or {*ids} <= {*theirs} - {*own}:
        return
    keys, trouble = list(map(own.get, ids)), _NAMES_NONE
    shared = next((name for name in theirs if name in own), None)
    if shared and said[1].lower() == "deny":  # to reopen too much is safe
        example = f"/council deny {summary.name} {shared}"
        keys, trouble = [], f"could be for another check's {shared}. Write `{example}`."
    yield _command(comment, "comment", said[1], named[3], keys=keys, trouble=trouble)


def _time_of(comment: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(comment["created_at"])


def _said(comment: dict[str, Any]) -> re.Match[str] | None:
    return _COMMAND.match(comment["body"] or "") if comment["user"] else None


def _command(comment: dict[str, Any], kind: str, word: str, note: str, **about: Any) -> Command:
    return Command(
        comment=f"{kind} {comment['id']}",
        by=comment["user"]["login"],
        at=_time_of(comment),
        denies=word.lower() == "deny",
        note=one_line(redact(note), 2000) or None,
        **about,
    )
