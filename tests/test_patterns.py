"""Before 3.11.5, as on Debian 12, Python mismatches `(?:…)*+`. It reads `(?>…)*+` rightly."""

import re
from pathlib import Path

import pytest

import council

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\((?:\?>)?|\)(?:(?:[*+?]|\{+[\d,]+\}+)\+)?")


def misread(line):
    """Whether a group in it is repeated possessively, and is not atomic."""
    opened = []
    for token in _TOKEN.findall(line):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")" and (opened.pop() if opened else "") != "(?>" and token != ")":
            return True
    return False


@pytest.mark.parametrize(
    ("pattern", "wrong"),
    [("(?:ab)*+", True), ("(?>a(b){2,}+)", True), ("(?>a(?:b))++", False), (r"[()*+]\)++", False)],
)
def test_the_check_tells_them_apart(pattern, wrong):
    assert misread(pattern) is wrong


def test_no_pattern_depends_on_the_patch_release():
    folders = [path for path in Path(council.__file__).parent.iterdir() if path.is_dir()]
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    lines = [line for path in sources for line in path.read_text(encoding="utf-8").splitlines()]
    assert any("(?>" in line for line in lines)
    assert list(filter(misread, lines)) == []
