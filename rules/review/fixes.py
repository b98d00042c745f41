"""Turns a seat's replacement for its quote into whole lines of a file, or says why it cannot."""

import re
from collections.abc import Mapping
from difflib import unified_diff
from itertools import pairwise, takewhile

from council.rules.places.quotes import squeeze
from council.schemas.tally import Fix, Grounding, JudgedFinding, RaisedFinding

_NEIGHBOURS = 3
_NOTHING = ("", "null", "none", "n/a")
_BLOCKS = ("if", "elif", "for", "while", "try", "except", "finally", "with", "def", "class")
_FENCED = re.compile(r"(`{3,})[\w+-]*\n(.*?)\n?\1", re.DOTALL)
_NOT_PLAIN = re.compile(r"(?i)(?:\.(?:ipynb|pdf|docx)| \(cells\))$")
_STAND_IN = re.compile(r"\[redacted |\ufffd|\N{SYMBOL FOR CARRIAGE RETURN}")


def is_offered(fix: str | None) -> bool:
    return (fix or "").strip().lower() not in _NOTHING


def checked_fix(
    quote: str, fix: str, place: Grounding | None, lines: Mapping[int, str], in_repository: bool
) -> Fix:
    """`lines` are those of the place's file, by number."""
    if not (place and place.found and place.file and place.line):
        return Fix(problem="its quote was not found")
    numbers = range(place.line, (place.end_line or place.line) + 1)
    if place.side == "old" or place.final_line is not None or not lines.keys() >= {*numbers}:
        return Fix(problem="the file does not hold the quoted lines as they are shown")
    if _NOT_PLAIN.search(place.file):
        return Fix(problem="the file is not plain text")
    before = "\n".join(lines[number] for number in numbers)
    after = _replaced(before, quote, fix)
    if after is None:
        return Fix(problem="its quote is not one whole passage of those lines")
    if after == before:
        return Fix(problem="it changes nothing")
    if _is_misindented(before, after):
        return Fix(problem="its lines are not indented as the file's are")
    if _STAND_IN.search(before + after):
        return Fix(problem="a marker stands in those lines for what the council was not shown")
    fix_of_lines = Fix(
        in_repository=in_repository, before=before.split("\n"), after=after.split("\n")
    )
    return placed(fix_of_lines, place.file, place.line, lines)


def placed(fix: Fix, file: str, line: int, lines: Mapping[int, str]) -> Fix:
    """With the neighbours by which its lines are known again once they have moved."""

    def neighbours(first: int, step: int) -> list[str]:
        numbers = range(first, first + step * _NEIGHBOURS, step)
        return [lines[number] for number in takewhile(lines.__contains__, numbers)][::step]

    around = {"above": neighbours(line - 1, -1), "below": neighbours(line + len(fix.before), 1)}
    return fix.model_copy(update={"file": file, "line": line, **around})


def _replaced(text: str, quote: str, fix: str) -> str | None:
    if (fenced := _FENCED.fullmatch(fix)) and "```" not in text:
        fix = fenced[2].strip()
    if squeeze(quote) not in squeeze(text):  # it was copied with the diff's signs, or in a fence
        quote = _unsigned(fenced[2] if (fenced := _FENCED.fullmatch(quote)) else quote)
        is_signed = fix.startswith(("+", "-")) and not re.search(r"\n[^-+ \n]", fix)
        fix = _unsigned(fix) if is_signed else fix
    elif fix.startswith("-") and "\n+" in fix and not quote.startswith("-"):  # written as a diff
        fix = _unsigned(fix)
    found = list(re.finditer(r"\s*".join(map(re.escape, "".join(quote.split()))), text))
    if len(found) != 1:
        return None
    # A model that shifted its quote's later lines has shifted its replacement's alike.
    real, quoted = _second_indent(found[0][0]), _second_indent(quote)
    shift = real.removesuffix(quoted) if "\n" in quote and real.endswith(quoted) else ""
    fix = re.sub(r"\n(?=.)", lambda _: f"\n{shift}", fix)
    return text[: found[0].start()] + fix + text[found[0].end() :]


def _is_misindented(before: str, after: str) -> bool:
    """As when a model writes its later lines from the margin."""
    old, new = (re.findall(r"(?m)^([ \t]*)(\S.*)", text) for text in (before, after))
    margin = min((indent for indent, _ in old), key=len, default="")
    opens_nothing = (
        line.endswith(":") and line.split()[0].rstrip(":") in _BLOCKS and len(inner) <= len(indent)
        for (indent, line), (inner, _) in pairwise(new)
    )
    return any(opens_nothing) or any(not indent.startswith(margin) for indent, _ in new)


def _unsigned(text: str) -> str:
    """The new side of some lines of a diff. The first may have lost its space."""
    first, *rest = text.split("\n")
    rows = [first if first.startswith(("+", "-")) else f" {first}", *rest]
    return "\n".join(row[1:] for row in rows if not row.startswith("-")).strip()


def _second_indent(text: str) -> str:
    found = re.search(r"\n([ \t]*)\S", text)
    return found[1] if found else ""


def diff_of(fix: Fix) -> str:
    """As one hunk, with its neighbours."""
    old, new = ([*fix.above, *lines, *fix.below] for lines in (fix.before, fix.after))
    rows = list(unified_diff(old, new, lineterm="", n=len(old)))[3:]
    start = fix.line - len(fix.above)
    return "\n".join([f"@@ -{start},{len(old)} +{start},{len(new)} @@", *rows])


def usable_fix(finding: RaisedFinding) -> Fix | None:
    return finding.fix if finding.fix and not finding.fix.problem else None


def fix_support(finding: JudgedFinding) -> int:
    """How many more judges call its fix sound than unsound."""
    said = [vote.fix for vote in finding.adjudications]
    return said.count("sound") - said.count("unsound")


def fix_votes(finding: JudgedFinding) -> str:
    said = [vote.fix for vote in finding.adjudications]
    return f"{said.count('sound')} sound, {said.count('unsound')} unsound"
