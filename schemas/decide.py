"""Deciding a question: the replies, the evidence and the result."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from council.schemas.asks import Job
from council.schemas.base import Model, TextHash
from council.schemas.precedents import Confidence, Precedent
from council.schemas.replies import DueId, Reply, Text, term
from council.schemas.runs import Result

CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)
MAX_RISKS = 3
Voice = Annotated[str, term("voices")]
SourceId = Annotated[str, term("sources")]
AuditKind = Literal["omitted", "misquoted", "softened", "overstated"]


class Opinion(Reply):
    position: Text
    evidence: list[str] = []
    trade_offs: list[str] = []
    risks: Annotated[list[str], Field(json_schema_extra={"maxItems": MAX_RISKS})] = []
    claims: list[str] = []
    confidence: Confidence


class View(Model):
    specialist: Voice
    view: Text


class Agreement(Model):
    point: Text
    specialists: list[Voice]


class Disagreement(Model):
    point: Text
    sides: list[View] = []
    factual: bool = False
    decisive: bool = False
    """Settling it could change the recommendation."""
    query: str | None = None


class Synthesis(Reply):
    positions: list[View] = []
    agreements: list[Agreement] = []
    disagreements: list[Disagreement] = []
    recommendation: Text
    main_trade_off: str = ""
    open_risk: str = ""
    sources: list[SourceId] = []
    confidence: Confidence


class PointRuling(Model):
    id: DueId
    ruling: Text
    sources: list[SourceId] = []
    confidence: Confidence


class Moderation(Reply):
    rulings: list[PointRuling]
    recommendation: Text


class AuditFault(Model):
    kind: AuditKind
    detail: Text


class Audit(Reply):
    faults: list[AuditFault]


class Queries(Model):
    queries: list[str]


class Snippet(Model):
    title: str
    place: str
    """A URL, which is never followed, or a file and line."""
    text: str


class Found(Queries):
    snippets: list[Snippet] = []
    shortfall: str | None = None
    """Why the search could not be made, or not in full."""


class Search(Job):
    stage: str
    queries: TextHash
    evidence: TextHash | None
    web: bool
    ancestors: list[str]


class Tie(Model):
    """How a disagreement came out of the tie-break."""

    point: str
    resolved: bool
    ruling: str
    sources: list[str] = []


class Ties(Model):
    ties: list[Tie]


class Voiced(Model):
    specialist: str
    model: str
    opinion: Opinion | None
    """Its latest, with any downgrade applied; null if it never answered."""
    note: str = ""
    """The downgrade, or why it is missing."""
    timed_out: bool = False


class Decision(Model):
    """The last synthesis, once the rules that can be computed have been applied."""

    recommendation: str
    main_trade_off: str
    open_risk: str
    confidence: Confidence
    confidence_notes: list[str] = []
    positions: list[View] = []
    agreements: list[Agreement] = []
    """Each is held by two specialists or more."""
    lone_points: list[Agreement] = []
    disagreements: list[Disagreement] = []
    agreement_rate: float | None = None
    cited: list[str] = []


class DecideResult(Result):
    type: Literal["council-decision"] = "council-decision"
    question: str
    deep: bool
    decision: Decision | None
    reused: Precedent | None
    """Set when the decision is an earlier one, returned with no model call."""
    precedents: list[Precedent]
    """Those that the specialists were shown."""
    response_rate: float | None
    voices: list[Voiced]
    rebuttal_rounds: int
    searches: list[Found]
    sources: dict[str, Snippet]
    ties: list[Tie]
    audit: list[AuditFault] | None
    """Null if there was no audit."""
    corrected: bool
