"""Where a finding stands: a file, a side and a range of lines."""

from council.schemas.tally import Grounding


def show_place(place: Grounding | None) -> str | None:
    """As every surface spells it, such as `db.py:4-6` or `db.py:11, removed`."""
    if not (place and place.file and place.line):
        return None
    end = f"-{place.end_line}" if (place.end_line or 0) > place.line else ""
    return f"{place.file}:{place.line}{end}{', removed' if place.side == 'old' else ''}"
