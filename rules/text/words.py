"""Where words end, also in scripts that put no space between them."""

import re

SYLLABIC = (
    "\u3005-\u3007\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    "\U00020000-\U000323af"
)
"""Han, kana and Hangul, as a character class. Korean has spaces, but not before its particles."""
ALPHABETIC = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Burmese and Khmer."""
UNSPACED = SYLLABIC + ALPHABETIC
_JOINING = rf"[^\W_{UNSPACED}]"


def whole(pattern: str, *, prefix: bool = False) -> str:
    """It matches only as a word, or a word's start. An unspaced script may break anywhere."""
    edge = rf"(?:(?<!{_JOINING})|(?=[{UNSPACED}]))"
    return f"{edge}(?:{pattern})" + ("" if prefix else rf"(?:(?!{_JOINING})|(?<=[{UNSPACED}]))")


def count_words(text: str) -> int:
    """Roughly, where a script has no spaces."""
    return len(re.findall(rf"[{SYLLABIC}]{{1,2}}|[{ALPHABETIC}]{{1,5}}|[^\s{UNSPACED}]+", text))
