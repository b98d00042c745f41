"""Reads `/council deny` and `/council reopen` from the comments of those who may write."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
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
    keys: Collection[str | None] = ()
    """Of the findings that it replies to, or names."""
    trouble: str | None = None
    """What to tell of one in the conversation, if it finds nothing."""
    unknown: Collection[str] = ()
    """The ids in it that no summary showed."""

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
            yield replace(_command(comment, "reply", said[1], said[2]), keys=[key])
    for comment in summary.conversation:
        if (said := _said(comment)) and (command := _by_id(comment, said, summary)):
            yield command


def _by_id(comment: dict[str, Any], said: re.Match[str], summary: SummaryComment) -> Command | None:
    """An id means what it did in the summary that was then shown. None if it is another check's."""
    names = "|".join(map(re.escape, sorted(summary.checks, key=len, reverse=True)))
    named = re.match(rf"(?:`?((?i:{names}))`?[\s:,]+)?{_IDS}", said[2], re.DOTALL)
    check, listed, note = named.groups() if named else (None, "", "")
    if check and check.lower() != summary.name.lower():
        return None
    command, ids = _command(comment, "comment", said[1], note), re.findall(r"\w+", listed)
    own = summary.keys_shown(summary.name, command.at)
    rivals = set() if check else summary.checks - {summary.name}
    theirs = {name for rival in rivals for name in summary.keys_shown(rival, command.at)}
    if ids and {*ids} <= theirs - {*own}:
        return None
    shared = next((name for name in ids if name in theirs and name in own), None)
    if shared and command.denies:  # to reopen too much is safe
        example = f"/council deny {summary.name} {shared}"
        return replace(
            command, trouble=f"could be for another check's {shared}. Write `{example}`."
        )
    unknown = [name for name in ids if name not in own and name not in theirs]
    return replace(command, keys=list(map(own.get, ids)), trouble=_NAMES_NONE, unknown=unknown)


def _said(comment: dict[str, Any]) -> re.Match[str] | None:
    return _COMMAND.match(comment["body"] or "") if comment["user"] else None


def _command(comment: dict[str, Any], kind: str, word: str, note: str) -> Command:
    return Command(
        comment=f"{kind} {comment['id']}",
        by=comment["user"]["login"],
        at=datetime.fromisoformat(comment["created_at"]),
        denies=word.lower() == "deny",
        note=one_line(redact(note), 2000) or None,
    )
