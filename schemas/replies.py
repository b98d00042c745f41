"""What models must answer with."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from council.schemas.base import Model
from council.schemas.limits import MAX_FINDINGS
from council.schemas.scales import FixVote, Recheck, Severity, Vote

MAX_QUESTIONS = 3
TERMS = "x-terms"
"""Marks a string that must come from one of the ask's lists of terms."""
NEEDS = "x-needs"
"""Marks a field that is asked for only where the ask has that list of terms."""
CITABLE = "citable"
FIXABLE = "fixable"


def term(name: str) -> Any:
    return Field(json_schema_extra={TERMS: name})


Label = Annotated[str, term("labels")]
DueId = Annotated[str, term("due")]
KnownId = Annotated[str, term("known")]
Text = Annotated[str, Field(min_length=1)]


def _as_citations(given: Any) -> list[str]:
    """Whatever their form, citations are never worth a repair."""

    def spelt(item: dict[str, Any]) -> str:
        said = {key.replace("_", "").lower(): str(v) for key, v in item.items() if v is not None}

        def first(*keys: str) -> str:
            return next((said[key] for key in keys if key in said), "")

        lines = "-".join(filter(None, [first("line", "lines", "startline"), first("endline")]))
        place = ":".join(filter(None, [first("path", "file", "location"), lines]))
        place += " (old)" * (first("side") == "old")
        return ": ".join(filter(None, [place, first("quote", "text", "code")]))

    items = given if isinstance(given, list) else [given]
    texts = (spelt(item) if isinstance(item, dict) else item for item in items)
    return [text for text in texts if isinstance(text, str) and text.strip()]


Citations = Annotated[
    list[str],
    BeforeValidator(_as_citations),
    Field(json_schema_extra={NEEDS: CITABLE}, exclude_if=lambda cited: not cited),
]


T = TypeVar("T")
OfFix = Annotated[
    T | None,
    BeforeValidator(lambda given: given if isinstance(given, str) else None),
    Field(json_schema_extra={NEEDS: FIXABLE}, exclude_if=lambda given: given is None),
]


class Reply(Model):
    prose: SkipJsonSchema[str] = ""
    """What stood around the JSON."""


class Finding(Model):
    id: int
    severity: Severity
    claim: Text
    location: Text
    rationale: Text
    quote: str | None = None
    fix: OfFix[str] = None
    evidence: Citations = []


class Review(Reply):
    overall: str
    findings: Annotated[list[Finding], Field(max_length=MAX_FINDINGS)]


class Work(Review):
    """A task's reply: the deliverable, and the claims that it rests on."""

    deliverable: str | None = None


class Adjudication(Model):
    id: DueId
    verdict: Vote
    reason: str = ""
    duplicate_of: KnownId | None = None
    fix: OfFix[FixVote] = None
    evidence: Citations = []


class Ballot(Reply):
    ranking: list[Label | list[Label]] = []
    adjudications: list[Adjudication] = []


class Defence(Model):
    id: DueId
    action: Annotated[str, term("actions")]
    argument: str = ""
    claim: str | None = None
    evidence: Citations = []


class Rebuttal(Reply):
    responses: list[Defence]


class Revote(Model):
    id: DueId
    verdict: Vote
    reason: str = ""
    evidence: Citations = []


class Revotes(Reply):
    revotes: list[Revote]


class Check(Model):
    id: DueId
    verdict: Recheck
    reason: str = ""
    evidence: Citations = []


class Checks(Reply):
    checks: list[Check]


class Duplicate(Model):
    id: KnownId
    duplicate_of: KnownId | None = None


class Ruling(Reply):
    synthesis: str = ""
    duplicates: list[Duplicate] = []
    must_fix: list[KnownId] = []
    questions: Annotated[list[str], Field(json_schema_extra={"maxItems": MAX_QUESTIONS})] = []
    verdict: Annotated[str, term("verdicts")]
