"""Renders templates. In both formats a value is escaped unless it is marked as markup."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from council.projections.reports import filters, markdown, prose
from council.rules.money.spend import format_dollars
from council.rules.places.place import numbered, place_of
from council.rules.text.printable import one_line, plural, printable

_PACKAGE = "council.projections.reports"


def render_page(template: str, stylesheets: tuple[str, ...] = (), **context: Any) -> str:
    """`template` extends base.html, whose policy allows these stylesheets and nothing else."""
    folder = files(_PACKAGE) / "templates"
    css = "".join((folder / name).read_text("utf-8") for name in ("base.css", *stylesheets))
    digest = b64encode(sha256(css.encode()).digest()).decode()
    page = html_environment().get_template(template)
    return page.render(css=Markup(css), css_digest=Markup(digest), **context)


def render_text(template: str, **context: Any) -> str:
    return _markdown_environment().get_template(template).render(context).strip() + "\n"


def templates() -> Iterator[Callable[[], object]]:
    """Each compiles one."""
    for environment, ending in ((html_environment(), "html"), (_markdown_environment(), "j2")):
        for name in environment.list_templates([ending]):
            yield partial(environment.get_template, name)


@cache
def html_environment() -> Environment:
    environment = _environment()
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    environment.filters["prose"] = prose.to_html
    return environment


@cache
def _markdown_environment() -> Environment:
    environment = _environment()
    environment.finalize = lambda value: (
        value if isinstance(value, Markup) else Markup(markdown.escape(str(value)))
    )
    environment.filters["prose"] = prose.to_markdown
    environment.filters["fenced"] = lambda *text: Markup(markdown.fenced(*text))
    return environment


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        cited_lines=lambda citation: "\n".join(numbered(citation)),
        cited_place=place_of,
        code_spans=filters.code_spans,
        dollars=format_dollars,
        duration=filters.duration,
        number=filters.number,
        one_line=one_line,
        plural=plural,
        signed=filters.signed,
        spend=filters.spend,
        thousands=filters.thousands,
    )
    return environment
