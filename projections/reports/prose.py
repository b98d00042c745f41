"""A model's own Markdown. Emphasis, lists, code and tables survive; links, images and HTML stay
text, because the material under review may have told the model what to link to."""

from collections.abc import Iterator
from functools import cache
from textwrap import indent

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from council.projections.reports.markdown import code_span, escape_span, fenced
from council.rules.text.printable import printable

# Past its nesting limit the parser drops text, so anything that deep is shown as it was written.
_MAX_NESTING = 20


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
    return parser.enable("table").disable(["link", "image", "autolink", "reference"])


def _parse(text: str) -> list[Token]:
    tokens = _parser().parse(printable(text))
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return [Token("code_block", "code", 0, content=printable(text))]
    return tokens


def to_html(text: str) -> Markup:
    tokens = _parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the page's policy forbids
        if token.type.startswith("heading_"):
            token.tag = "h4"  # below every heading of the report's own
        if token.type == "fence":
            token.info = ""  # it would become a class name
    return Markup(_parser().renderer.render(tokens, _parser().options, {}))


def to_markdown(text: str) -> Markup:
    """Written afresh from the parse, as a block quote, so that nothing in it outlives the quote."""
    source = printable(text).split("\n")
    return Markup(_quoted("\n\n".join(_blocks(iter(_parse(text)), source))))


def _blocks(tokens: Iterator[Token], source: list[str]) -> list[str]:
    """The blocks up to the token that closes their parent."""
    blocks = []
    for token in tokens:
        if token.nesting < 0:
            break
        inner = _blocks(tokens, source) if token.nesting > 0 else []
        blocks.append(_block(token, inner, source))
    return blocks


def _block(token: Token, inner: list[str], source: list[str]) -> str:
    match token.type:
        case "inline":
            return "".join(map(_span, token.children or ()))
        case "fence" | "code_block":
            return fenced(token.content)
        case "heading_open":
            return f"**{inner[0]}**" if inner[0] else ""
        case "blockquote_open":
            return _quoted("\n\n".join(inner))
        case "bullet_list_open" | "ordered_list_open":
            return "\n".join(inner)
        case "list_item_open":
            marker = f"{token.info}{token.markup} "
            return marker + indent("\n\n".join(inner), " " * len(marker)).lstrip(" ")
        case "table_open" if token.map:
            return fenced("\n".join(source[token.map[0] : token.map[1]]))
        case "hr":
            return "---"
    return "\n\n".join(inner)


def _span(token: Token) -> str:
    if token.type == "text":
        # An entity may have put a line break or a control character here.
        return escape_span(printable(token.content).replace("\n", " "))
    if token.type == "code_inline":
        return code_span(token.content)
    return " " if token.type.endswith("break") else token.markup


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))
