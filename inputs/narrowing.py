"""Takes the patches that the globs leave out from a saved diff, or from a text that holds some."""

import re
from itertools import dropwhile

from council.inputs.reading import Cause, Reading
from council.rules.change.pieces import HEADER_ROW, patches_of
from council.rules.places.diffs import Line, rows_of
from council.schemas.requests import File

_GIT_HEADER = re.compile(r"(?m)^diff --git ")
_HEADER = re.compile(r"(?m)^(?:diff -|--- .*\n\+\+\+ )")
_FENCE = re.compile(r"(?m)^```")  # tildes are more often a heading's, or a build log's
_NEXT_PART = re.compile(r"```|From [0-9a-f]{40} |commit [0-9a-f]{7}")
# Also of a word diff, but no rule, bullet or signature.
_CHANGED_ROW = re.compile(r"\+|@@|-(?!-| \S| ?\r?$)|(?=.*\[-).*-\]|(?=.*\{\+).*\+\}")
_CONTEXT_ROWS = 8
_COUNT = re.compile(r" [-+]\d+(?:,(\d+))?")


def narrowed(file: File, reading: Reading, *, in_folder: bool = False) -> File | None:
    """None if nothing is left. --include leaves alone a file that it has chosen itself."""
    if not reading.is_narrowed:
        return file
    is_diff = bool(patches := patches_of(file))
    if not is_diff and _GIT_HEADER.search(file.text):
        patches = patches_of(file, is_diff=True)
    if not patches:
        return file
    is_chosen = in_folder or not (is_diff or reading.narrows_out(file.name))
    befores, bodies = zip(*(_split(patch.text) for patch in patches), strict=True)
    kept, texts = 0, [befores[0]]
    fences, all_fences = len(_FENCE.findall(befores[0])), len(_FENCE.findall(file.text))
    for patch, body, after in zip(patches, bodies, [*befores[1:], ""], strict=True):
        is_shown = not is_diff and fences % 2 and fences < all_fences  # by a document
        fences += len(_FENCE.findall(body + after))
        cause = None if is_shown else reading.narrows_out(patch.path, patch.old_path or patch.path)
        if cause is Cause.EXCLUDED or (cause and not is_chosen):
            reading.omit(patch.path, cause)
            texts.append(_without_patch(body, after, is_diff))
        else:
            kept += 1
            texts.append(body + after)
    if kept == len(patches):
        return file
    text = "".join(texts)
    return File(name=file.name, text=text) if kept or (text.strip() and not is_diff) else None


def _split(patch: str) -> tuple[str, str]:
    """What stands before its header, such as a commit's message, and the rest."""
    at = header.start() if (header := _HEADER.search(patch)) else 0
    return patch[:at], patch[at:]


def _without_patch(body: str, after: str, is_diff: bool) -> str:
    """What follows its last hunk. In a text that is no diff, the lines keep their numbers."""
    rows = (body + after).split("\n")
    lines = list(rows_of("", body))
    if in_hunks := [at for at, line in enumerate(lines) if not line or line.hunk]:
        rest = list(dropwhile(_has_sign, rows[in_hunks[-1] + 1 :]))
    else:  # in a diff, the rest may be a change of a form that we cannot read
        rest = after.split("\n") if is_diff else list(dropwhile(HEADER_ROW.match, rows))
    rest = rest[_stray_rows(rest, is_whole=_ends_as_counted(rows, lines)) :]
    return "\n".join(rest if is_diff else [""] * (len(rows) - len(rest)) + rest)


def _has_sign(row: str) -> bool:
    return row.startswith(tuple("+- "))


def _ends_as_counted(rows: list[str], lines: list[Line | None]) -> bool:
    """Whether its last hunk has as many old lines, and new ones, as its header says."""
    headers = [at for at, line in enumerate(lines) if not line and rows[at].startswith("@@")]
    if not headers:
        return False
    old, *_, new = (int(count or 1) for count in _COUNT.findall(rows[headers[-1]].split(" @@")[0]))
    signs = [line.text[: line.hunk.columns] for line in lines[headers[-1] :] if line and line.hunk]
    kept = [each for each in signs if "-" not in each]  # a merge has a sign for each parent
    olds = sum(each[:1] == "-" for each in signs) + sum(each[:1] != "+" for each in kept)
    return olds >= old and len(kept) >= new


def _stray_rows(rows: list[str], *, is_whole: bool) -> int:
    """A hunk that was miscounted goes on past a blank row, and one that was wrapped or shortened
    past words too."""
    count = 0
    for at, row in enumerate(rows):
        is_words = row.strip() and not (_has_sign(row) or row.startswith("@@"))
        if _NEXT_PART.match(row) or at > count + _CONTEXT_ROWS or (is_whole and is_words):
            break
        if _CHANGED_ROW.match(row) or (0 < count == at and row.startswith(" ")):
            count = at + 1
    return count
