"""The pictures that a Markdown text embeds, which no seat sees."""

import re
from pathlib import PurePath

_SUFFIXES = (".md", ".markdown", ".mdown", ".mdx", ".qmd", ".rmd")
_DATA = re.compile(r"data:image/[\w.+-]++(?:;[\w=-]++)*?;base64,[A-Za-z0-9+/=%]{64,}+")
_OUTPUT = re.compile(r'("image/\w++": ?")[\w+/=\\]{200,}+(?=")')  # in a notebook
_TAG = re.compile(r"<img\b", re.IGNORECASE)
_WIKI = re.compile(r"!\[\[[^\]\n]{1,200}\.(?:png|jpe?g|gif|svg|webp)\b", re.IGNORECASE)


def is_markdown(name: str) -> bool:
    return PurePath(name).suffix.lower() in _SUFFIXES


def without_picture_data(text: str) -> str:
    """Every line stays where it was."""
    return _OUTPUT.sub(r"\1[picture]", _DATA.sub("data:,picture-left-out", text))


def count_picture_data(text: str) -> int:
    return len(_DATA.findall(text)) + len(_OUTPUT.findall(text))


def count_pictures(text: str) -> int:
    """Not those that are only spelled out in code."""
    count = count_picture_data(text)
    if "![" not in text and not _TAG.search(text):
        return count
    from markdown_it import MarkdownIt

    blocks = MarkdownIt().parse(_DATA.sub("picture", text))
    tokens = [token for block in blocks for token in block.children or [block]]
    return max(
        count,
        sum(token.type == "image" for token in tokens)
        + sum(len(_TAG.findall(token.content)) for token in tokens if "html" in token.type)
        + sum(len(_WIKI.findall(token.content)) for token in tokens if token.type == "text"),
    )
