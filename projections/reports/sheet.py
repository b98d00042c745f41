"""The report of every protocol but the review: a headline, then sections of items."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from council.projections.reports.cost import Bill
from council.projections.reports.notices import Notice, Tone
from council.projections.reports.timeline import Timeline


@dataclass(frozen=True)
class Item:
    title: str
    badges: Sequence[tuple[str, Tone]] = ()
    prose: str = ""
    """A model's Markdown."""
    facts: Sequence[tuple[str, str | Sequence[str]]] = ()
    """Those that are empty are left out."""
    folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    lede: str = ""
    """In our own words."""
    prose: str = ""
    points: Sequence[str] = ()
    items: Sequence[Item] = ()

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    def __bool__(self) -> bool:
        return bool(self.lede or self.prose or self.points or self.items)


@dataclass(frozen=True)
class Head:
    """The result, as the top of the page gives it."""

    label: str
    headline: str
    tone: Tone = "plain"
    prose: str = ""
    scale: Sequence[str] = ()
    """The headline's possible values, best first."""
    figures: Sequence[tuple[str, str, bool]] = ()
    """Each has a name, a value, and whether it falls short."""
    cautions: Sequence[Notice] = ()


@dataclass(frozen=True)
class Sheet:
    kind: str
    title: str
    byline: list[str]
    status: str
    scripted: bool
    head: Head
    notices: list[Notice]
    bench: list[tuple[str, str]]
    sections: list[Section] = field(default_factory=list)
    timeline: Timeline | None = None
    bill: Bill | None = None


def render_html(sheet: Sheet) -> str:
    from council.projections.reports.engine import render_page

    return render_page("sheet/report.html", ("sheet/sheet.css",), sheet=sheet)


def render_markdown(sheet: Sheet) -> str:
    from council.projections.reports.engine import render_text

    return render_text("sheet/report.md.j2", sheet=sheet)
