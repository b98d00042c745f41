"""Screening material for credentials before it is stored or sent: refuse, redact or allow."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from council.rules.places.diffs import Line, lines_at
from council.rules.secrets.credentials import Match, find_tokens
from council.rules.secrets.escapes import ESCAPE, strip_escapes
from council.rules.secrets.passwords import find_passwords, is_sample_file
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import File

Policy = Literal["refuse", "redact", "allow"]
_NAMED = 10


class Screened(NamedTuple):
    files: list[File]
    notes: list[Loss]


def screen(files: Sequence[File], policy: Policy) -> Screened:
    tokens, names, clean = _Places(), _Places(), []
    for file in files:
        found, in_name = find_tokens(file.text), find_tokens(file.name)
        name = _replaced(file.name, in_name)
        tokens.add(f"the name of {name}", file.name, in_name)
        tokens.add(name, file.text, found)
        text = _replaced(file.text, found)
        names.add(name, text, _suspected(name, text))
        clean.append(file.model_copy(update={"name": name, "text": text}))
    secrets = f"{plural(tokens.count, 'secret')}: {tokens}."
    if tokens.count and policy not in ("redact", "allow"):
        raise CouncilError(
            "SECRET_FOUND",
            f"Nothing was stored or sent, because the material holds {secrets}",
            "Remove what was found, or pass --redact-secrets to replace it, "
            "or --allow-secrets to send it as it is.",
        )
    notes = []
    if tokens.count and policy == "redact":
        effect = "The council saw a marker in place of each. Line numbers are unchanged."
        notes.append(_note("secret-redacted", f"Replaced {secrets}", "--redact-secrets", effect))
    elif tokens.count:
        effect = "They went to the providers, and are in the store and the run folder."
        notes.append(_note("secret-sent", f"Sent {secrets}", "--allow-secrets", effect))
    if names.count:
        note = Loss(
            kind="info",
            channel="secret-suspected",
            what=f"Sent {plural(names.count, 'value')} that may be secret: {names}.",
            why="A name such as password is given a literal value, in no known token format.",
            effect="The material was not changed there.",
            remedy="If one is real, change it where it is used.",
        )
        notes.append(note)
    return Screened(clean if policy == "redact" else list(files), notes)


def redact(text: str) -> str:
    return _replaced(text, find_tokens(text))


def plain_text(text: str) -> str:
    """Without terminal escapes. Where only one parted a token from a word, a space now does."""
    if not ESCAPE.search(text) or not find_tokens(text):
        return strip_escapes(text)
    return "\n".join(map(_plain_line, text.split("\n")))


def _plain_line(line: str) -> str:
    plain = strip_escapes(line)
    if plain == line or not (tokens := find_tokens(line)):
        return plain
    left = redact(plain)
    for token in reversed(tokens):
        # Its end will do, and is still there if a broken escape has swallowed its start.
        if strip_escapes(line[token.start : token.end])[-12:] in left:
            line = f"{line[: token.start]} {line[token.start : token.end]} {line[token.end :]}"
    return strip_escapes(line)


def holds_secret(text: str) -> bool:
    """Whether there is a token, or a value that is only suspected."""
    return bool(find_tokens(text) or find_passwords(text))


def _suspected(name: str, text: str) -> list[Match]:
    found = find_passwords(text)
    lines = _lines_of(name, text, [suspect.match for suspect in found])
    return [
        suspect.match
        for suspect, line in zip(found, lines, strict=True)
        if not (suspect.looks_made_up and is_sample_file(line.file))
    ]


def _lines_of(name: str, text: str, matches: list[Match]) -> list[Line]:
    starts = pairwise([0, *(match.start for match in matches)])
    rows = accumulate(text.count("\n", start, end) for start, end in starts)
    return lines_at(name, text, [row + 1 for row in rows])


def _file_headed_by(name: str, text: str, match: Match, line: Line) -> str | None:
    if line.file != name or not text.startswith("@@ ", text.rfind("\n", 0, match.start) + 1):
        return None
    (below,) = lines_at(name, text, [line.number + 1])
    return below.file if below.file != name else None


def _note(channel: str, what: str, flag: str, effect: str) -> Loss:
    return Loss(kind="info", channel=channel, what=what, why=f"{flag} was given.", effect=effect)


class _Places:
    """Counts matches, and says where the first few are."""

    def __init__(self) -> None:
        self.count = 0
        self._shown: list[str] = []

    def add(self, name: str, text: str, matches: list[Match]) -> None:
        matches = [match for match in matches if not match.continues]
        self.count += len(matches)
        matches = matches[: _NAMED - len(self._shown)]
        for match, line in zip(matches, _lines_of(name, text, matches), strict=True):
            place = f"{one_line(redact(line.file), 200)}:{line.number}"
            if headed := _file_headed_by(name, text, match, line):
                place = f"a hunk's heading in {one_line(redact(headed), 200)}"
            elif line.file != name:
                place += f" ({'removed ' * (line.side == '-')}in {one_line(name, 200)})"
            masked = f" {match.prefix}****" if match.prefix else ""
            self._shown.append(f"{match.kind}{masked} at {place}")

    def __str__(self) -> str:
        rest = self.count - len(self._shown)
        return "; ".join(self._shown) + (f"; and {rest:,} more" if rest else "")


def _replaced(text: str, matches: list[Match]) -> str:
    pieces, at = [], 0
    for match in matches:
        pieces += [text[at : match.start], f"[redacted {match.kind}]"]
        at = match.end
    return "".join([*pieces, text[at:]])
