"""The workspace's templates, on top of the reports' own macros, filters and styles."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup
from pydantic.alias_generators import to_snake

from council.projections.reports.engine import html_environment
from council.rules.models.seats import bench_model
from council.rules.places.place import show_place
from council.schemas.scales import SCALES

SCRIPTS = ("workspace.js", "page.js", "detail.js", "triage.js", "keys.js", "chat.js", "new.js")
_PACKAGE = "council.clients.workspace"
_TONES = {
    verdict: tone
    for scale in SCALES.values()
    for verdict, tone in zip(scale.values, ("good", "warn", "bad"), strict=True)
}


@dataclass(frozen=True)
class Screen:
    """A page, as the regions that a live update may replace."""

    template: str
    title: str
    regions: dict[str, Markup]
    context: dict[str, Any] = field(default_factory=dict)
    version: str = ""
    """It changes when an open detail may have gone stale."""
    status: int = 200
    tick: float | None = None
    """How soon to draw it again, if not as usual."""


def render(template: str, **context: Any) -> Markup:
    return Markup(_environment().get_template(template).render(context))


@cache
def asset(name: str) -> str:
    own = (files(_PACKAGE) / "static" / name).read_text("utf-8")
    if not name.endswith(".css"):
        return own
    reports = files("council.projections.reports") / "templates"
    shared = ("base.css", "review/review.css", "sheet/sheet.css")
    return "".join((reports / path).read_text("utf-8") for path in shared) + own


@cache
def _environment() -> Environment:
    reports = html_environment()
    assert reports.loader
    environment = reports.overlay(loader=ChoiceLoader([PackageLoader(_PACKAGE), reports.loader]))
    environment.filters = reports.filters | {
        "bench_model": bench_model,
        "show_place": show_place,
        "words": _words,
        "tone": lambda verdict: _TONES.get(verdict, "plain"),
    }
    environment.globals = reports.globals | {"scripts": SCRIPTS}
    return environment


def _words(key: str) -> str:
    """`mustFix` reads as `Must fix`."""
    return to_snake(key).replace("_", " ").capitalize()
