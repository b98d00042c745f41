"""Finds the pictures that a text embeds."""

import re
from html import unescape
from pathlib import PurePath

# A pipe or a text in hand has no suffix to tell its kind.
_MARKDOWN = ("", ".md", ".markdown", ".mdown", ".mdx", ".qmd", ".rmd")
_MARKUP = {
    ".rst": re.compile(r"\.\. (?:\|[^|\n]++\| )?(?:image|figure)::"),
    ".adoc": re.compile(r"\bimage::?[^\s\[]{1,200}+\["),
    ".tex": re.compile(r"\\includegraphics\b"),
}
# In these, only a picture's data counts: a reference to one is code like the rest.
_CODE = (".html", ".htm", ".css", ".svg", ".ipynb")
_DATA = re.compile(r"data:image/[\w.+-]++(?:;[\w=-]++)*?;base64,[A-Za-z0-9+/=%]{64,}+")
_OUTPUT = re.compile(r'("image/\w++": ?")[\w+/=\\]{200,}+(?=")')  # in a notebook
_TAG = re.compile(
    r"""<img\b(?:[^<>]{0,500}?\ssrc\s*=\s*(?:"([^"<>]*)"|'([^'<>]*)'|([^\s<>]+)))?""", re.IGNORECASE
)
_WIKI = re.compile(r"!\[\[([^\]\n]{1,200}\.(?:png|jpe?g|gif|svg|webp))\b", re.IGNORECASE)


def may_hold_pictures(name: str) -> bool:
    return PurePath(name).suffix.lower() in (*_MARKDOWN, *_MARKUP, *_CODE)


def without_picture_data(text: str) -> str:
    """Every line stays where it was."""
    return _OUTPUT.sub(r"\1[picture]", _DATA.sub("data:,picture-left-out", text))


def count_picture_data(text: str) -> int:
    return len(_DATA.findall(text)) + len(_OUTPUT.findall(text))


def count_pictures(text: str, name: str = "") -> int:
    """In Markdown, not those that are only spelled out in code."""
    count, suffix = count_picture_data(text), PurePath(name).suffix.lower()
    if suffix in _MARKUP:
        return max(count, len(_MARKUP[suffix].findall(text)))
    return max(count, len(targets_of(text, name)))


def targets_of(text: str, name: str) -> list[str]:
    """Where each picture of a Markdown text is, as it is written."""
    if PurePath(name).suffix.lower() not in _MARKDOWN or not ("![" in text or _TAG.search(text)):
        return []
    from markdown_it import MarkdownIt

    targets = []
    for block in MarkdownIt().parse(_DATA.sub("picture", text)):
        for token in block.children or [block]:
            if token.type == "image":
                targets.append(str(token.attrs["src"]))
            elif "html" in token.type:
                targets += map(unescape, map("".join, _TAG.findall(token.content)))
            elif token.type == "text":
                targets += _WIKI.findall(token.content)
    return targets
