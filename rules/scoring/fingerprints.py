"""Names each finding by what it is about, so that the name outlives moved lines and renames."""

from collections import Counter
from collections.abc import Sequence

from council.rules.places.quotes import squeeze, without_signs
from council.rules.scoring.votes import id_order
from council.rules.text.hashing import text_hash
from council.schemas.tally import RaisedFinding


def fingerprints(findings: Sequence[RaisedFinding]) -> dict[str, str]:
    """By id. An earlier round's keeps its own, and those on the same words are numbered."""
    found = {finding.id: finding.earlier.fingerprint for finding in findings if finding.earlier}
    taken, counts = set(found.values()), Counter[str]()
    for finding in sorted((f for f in findings if not f.earlier), key=_order):
        stem = text_hash(_subject(finding))[:16]
        counts[stem] += 1
        while f"{stem}:{counts[stem]}" in taken:
            counts[stem] += 1
        found[finding.id] = f"{stem}:{counts[stem]}"
    return found


def _subject(finding: RaisedFinding) -> str:
    if finding.quote:
        return squeeze("".join(map(without_signs, finding.quote.split("\n"))))
    return squeeze(finding.original_claim or finding.claim or finding.id).casefold()


def _order(finding: RaisedFinding) -> tuple[str, int, str, tuple[str, int, str]]:
    """The id comes last, since each run deals its letters anew."""
    place = finding.grounding
    file, line = (place.file or "", place.line or 0) if place else ("", 0)
    return file, line, finding.claim or "", id_order(finding)
