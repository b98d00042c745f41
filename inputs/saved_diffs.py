"""The forms that a saved diff takes, each as the plain unified diff that it stands for."""

import re

from council.inputs.pictures import count_picture_data, without_picture_data
from council.inputs.word_diffs import as_line_diff
from council.rules.secrets.escapes import strip_escapes
from council.rules.text.printable import plural

_HUNK = re.compile(r"^[|*/\\ ]*+@@+ -\d++(?:,\d++)? [^\n@]*+@@", re.MULTILINE)
_GRAPH = re.compile(r"\* [| ]*+(?:commit )?[0-9a-f]{7,64}\b")
_GRAPHED_FILE = re.compile(r"[|/\\ ]++(?=diff --(?:git|cc) )")
# With whitespace highlighting, colours stand between a line's CR and its LF.
_LINE_END = re.compile(r"(?<!\r)\r++((?>\x1b\[[0-9;]*+m)*+)\r*+\n")
_BINARY_PATCH = re.compile(
    r"^GIT binary patch\n(?:(?:literal|delta) \d++\n(?>[A-Za-z][!-~]{5,65}+\n)++\n?){1,2}",
    re.MULTILINE,
)


def read_saved_diff(text: str) -> tuple[str, list[str]] | None:
    """None for any other text. It is given with its own line ends and colours."""
    missing: list[str] = []
    bare = strip_escapes(text)
    hunk = _HUNK.search(bare)
    # Where the first hunk is in a code fence, this is a document that shows a diff.
    if not hunk or len(re.findall("(?m)^```", bare[: hunk.start()])) % 2:
        return None
    # Git ends lines at LF alone, and its counts must still hold.
    text = _LINE_END.sub(r"\1\n", text).replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}")
    if _GRAPH.match(bare):
        text = _without_graph(text)
    if lines := as_line_diff(text):
        text = lines
        missing.append("the exact spacing of removed text, which a word diff lacks")
    text, binaries = _BINARY_PATCH.subn("Binary files differ\n", text)
    counts = {"binary file": binaries, "picture": count_picture_data(text)}
    text = without_picture_data(text)
    return text, missing + [plural(count, what) for what, count in counts.items() if count]


def _without_graph(text: str) -> str:
    """`git log --graph` draws its lines to the left of each patch."""
    lines, margin = [], re.compile("(?!)")
    for line in text.split("\n"):
        if found := _GRAPHED_FILE.match(strip_escapes(line)):
            margin = re.compile(rf"(?:(?>\x1b\[[0-9;]*+m)*+[|/\\ ]){{{found.end()}}}")
        if drawn := margin.match(line):
            line = line[drawn.end() :]
        else:
            margin = re.compile("(?!)")
        lines.append(line)
    return "\n".join(lines)
