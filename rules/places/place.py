"""Where a finding stands: a file, a side and a range of lines."""

from collections.abc import Iterator

from council.rules.text.printable import one_line, plural
from council.schemas.tally import Citation, Grounding, RaisedFinding


def show_place(place: Grounding | None) -> str | None:
    """As every surface spells it, such as `db.py:4-6` or `db.py:11, removed`."""
    if not (place and place.file):
        return None
    if not place.line:
        return place.file
    end = f"-{place.end_line}" if (place.end_line or 0) > place.line else ""
    return f"{place.file}:{place.line}{end}{', removed' if place.side == 'old' else ''}"


def lacks_its_quote(finding: RaisedFinding) -> bool:
    """It quotes words that the material does not hold. One with no quote does not."""
    place = finding.grounding
    return bool(place and not place.found and (finding.quote or not place.file))


def missing_quote(finding: RaisedFinding) -> str:
    was_found = finding.earlier and not finding.earlier.never_found
    words = "quote has changed since" if was_found else "quote not found"
    return words * lacks_its_quote(finding)


def show_whereabouts(finding: RaisedFinding) -> str | None:
    """Its place in a few words, which never pass off a missing quote as a found one."""
    parts = show_place(finding.grounding), missing_quote(finding)
    return "; ".join(filter(None, parts)) or None


def place_of(citation: Citation) -> str:
    place = citation.place
    where = place and show_place(place.model_copy(update={"side": None}))
    if not (place and where):
        rest = f" (not searched: {citation.unsearched})" if citation.unsearched else ""
        return one_line(citation.cited, 200) + rest
    return where + ", before the change" * (place.side == "old")


def numbered(citation: Citation) -> Iterator[str]:
    """Its real lines, and how many more it cites."""
    if (place := citation.place) and place.line:
        yield from (f"{n}: {line}" for n, line in enumerate(citation.lines, place.line))
        if rest := (place.end_line or place.line) - place.line + 1 - len(citation.lines):
            yield f"… and {plural(rest, 'more line')}"
