"""Ranked full-text search over texts in hand, by SQLite's FTS5 whatever the store is.

A script without spaces is searched by overlapping pieces of a few characters, in place of words.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing

from council.rules.text.words import ALPHABETIC, SYLLABIC, UNSPACED

_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a an and any are as at be best better by can do does for from how i if in instead into is
        it its my no not of on or our over should than that the this to us use using we what when
        which why will with would""",
    )
)
_COMMON_UNSPACED = re.compile(
    "我[们們]|应该|應該|是否|使用|[为為]?什[么麼]|如何|[还還]是|[吗嗎]"
    "|私たち|(?:する|す)?べき|でしょうか|[でま]すか?|หรือไม่|เรา|ควร|ใช้|ไหม"
)
# Classes this wide are slow to compile, so that is left until one is used.
_RUN = f"[{SYLLABIC}]+|[{ALPHABETIC}]+"
_WORD = rf"{_RUN}|[^\s{UNSPACED}]+"
_EMOJI_MARKS = re.compile("[\ufe00-\ufe0f\u20e3]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_WORDS = 40
_MAX_TERMS = 200
# Marks are the vowels of many scripts, which would otherwise fall apart into letters.
_TABLE = """CREATE VIRTUAL TABLE t USING fts5(
    text, content='', tokenize="porter unicode61 categories 'L* M* N*'")"""


def best_matches(
    texts: Iterable[str], queries: Sequence[str], limit: int, *, least_words: int = 1
) -> list[list[int]]:
    """For each query, the positions of its best texts. A query's words are only ever words."""
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(_TABLE)
        rows = enumerate(map(_indexed, texts))
        index.executemany("INSERT INTO t (rowid, text) VALUES (?, ?)", rows)
        return [_best(index, _terms(query), limit, least_words) for query in queries]


def without_case_or_accents(text: str) -> str:
    """Only the accents of Latin, Greek and Cyrillic go: other scripts' marks are their vowels."""
    return unicodedata.normalize(
        "NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", _folded(text)))
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _EMOJI_MARKS.sub(" ", text)).casefold()


def _piece_size(run: str) -> int:
    """Any two letters of an alphabet are found nearly everywhere."""
    return 2 if re.match(f"[{SYLLABIC}]", run) else 3


def _indexed(text: str) -> str:
    """A piece starts at every character, so a shorter word is always the start of one."""

    def pieces(found: re.Match[str]) -> str:
        run, size = found[0], _piece_size(found[0])
        return f" {' '.join([run[at : at + size] for at in range(len(run))])} "

    return text if text.isascii() else re.sub(_RUN, pieces, _folded(text))


def _terms(query: str) -> list[str]:
    """In FTS5's syntax."""
    query = _COMMON_UNSPACED.sub(" ", _folded(query))
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in query)
    words = [word for word in dict.fromkeys(re.findall(_WORD, letters)) if word not in _COMMON]
    terms = []
    for word in words[:_MAX_WORDS]:
        size = _piece_size(word) if re.match(_RUN, word) else len(word)
        pieces = [f'"{word[at : at + size]}"' for at in range(len(word) - size + 1)]
        terms += pieces or [f'"{word}"*']
    return list(dict.fromkeys(terms))[:_MAX_TERMS]


def _best(index: sqlite3.Connection, terms: list[str], limit: int, least_words: int) -> list[int]:
    def rows(match: str, order: str = "rowid") -> list[int]:
        found = index.execute(f"SELECT rowid FROM t WHERE t MATCH ? ORDER BY {order}", [match])
        return [row for (row,) in found]

    if not terms:
        return []
    holding, least = [set(rows(term)) for term in terms], min(least_words, len(terms))
    ranked = rows(" OR ".join(terms), "rank, rowid")
    return [row for row in ranked if sum(row in each for each in holding) >= least][:limit]
