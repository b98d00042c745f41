"""What a client asks of a workflow. A request holds hashes and names, never prose or keys."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from council.schemas.approval import Approval
from council.schemas.base import Model, Omitted, Section, Sparse, TextHash
from council.schemas.calls import Effort, ModelSettings, Route
from council.schemas.legs import Seat
from council.schemas.limits import MAX_TURNS
from council.schemas.losses import Loss
from council.schemas.repository import Toolset
from council.schemas.scales import Intent

S = TypeVar("S", bound=BaseModel)
FailOn = Literal["none", "rethink", "fix"]
Gateway = Literal["auto", "direct", "openrouter"]
Positive = Annotated[float, Field(gt=0, le=1e7, allow_inf_nan=False)]

ASIDE = "(context) "
"""Opens the name of a file that we add to the user's own."""
LEFT_OUT = f"{ASIDE}left out"


class Picture(Model):
    name: str
    hash: TextHash
    """Of its bytes in base64, which the store keeps as a text."""
    media_type: str
    width: int
    height: int
    data: SkipJsonSchema[str] = Field(default="", exclude=True, repr=False)
    """That text, until it is stored."""


class File(Model):
    name: str
    text: str
    pictures: Sparse[tuple[Picture, ...]] = ()
    """Those that are sent after the text."""


class Material(Model):
    """What is put before the council."""

    files: list[File]
    prompt: str | None = None
    """What the user asks about them."""


class Options(Model):
    """Settings that every protocol takes. They reach every stage."""

    timeout_seconds: Positive = 900
    """The longest that one call may take."""
    backstop_seconds: Positive = 300
    """The longest that a call may go without text or reasoning."""
    max_output_tokens: Annotated[int, Field(ge=16)] | None = None
    max_cost: Positive | None = None
    """US dollars that the run never spends more than."""
    quorum: Annotated[int, Field(ge=1)] | None = None
    """Once this many legs of a wave are in, the rest get `grace_seconds` more."""
    grace_seconds: Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)] = 60
    fallbacks: dict[str, str] = {}
    """The model that replaces a seat, or every seat of a model, if it dies."""
    fallback_chair: str | None = None
    validate_models: bool = True
    gateway: Gateway | None = None
    """How `vendor/model` is reached. By default, as the worker's config says."""
    aliases: dict[str, str] = {}
    """What the user's own names for models stood for when the run began."""
    require_approval: bool = False
    """The result waits for a person's answer."""
    patience_seconds: Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)] = 600
    """How long a call waits out a provider's passing trouble, as long as nothing is billed."""

    max_turns: Omitted[Annotated[int, Field(ge=1, le=MAX_TURNS)]] = None
    """The most turns of a seat that has tools, its answer included. A judge gets half."""
    effort: Omitted[Effort] = None
    """How hard every model thinks. By default, as its alias or its provider has it."""
    efforts: Sparse[dict[str, Effort]] = {}
    """The same for one seat, for every seat of a model, or for `chair`."""
    alias_settings: Sparse[dict[str, ModelSettings]] = {}
    """What the user's own names for models carried when the run began."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any, info: ValidationInfo) -> Any:
        """A misspelt `max_cost` must not run with no ceiling. JSON may be a later release's."""
        if info.mode == "python" and isinstance(given, dict):
            known = {*cls.model_fields, *(field.alias for field in cls.model_fields.values())}
            if unknown := sorted(map(str, given.keys() - known)):
                options = ", ".join(cls.model_fields)
                raise ValueError(f"{unknown[0]} is not an option; they are {options}")
        return given


class Part(Model):
    """What the seats of a split review, or of a later round, are given at one time."""

    contents: TextHash
    opening: TextHash
    opening_bytes: int
    rechecks: int = 0
    """How many earlier findings its seats check again."""


class Round(Model):
    """A review that goes on from an earlier one."""

    number: int
    since: str
    carried: TextHash
    has_ruling: bool
    """The earlier one has a chair's."""
    models: list[str] = []
    """Those that the carried findings name."""


class ReviewSpec(Model):
    protocol: Literal["review"] = "review"
    intent: Intent = "review"
    debate: bool = False
    extra_review: TextHash | None = None
    fail_on: FailOn = "none"
    weights: dict[str, float] = {}
    """The judges' weights when the run began, kept so that rebuilds never change."""
    fixes: Sparse[bool] = False
    """Seats may offer them."""
    parts: Sparse[list[Part]] = []
    """Several if it is split. A round that is not has one, or none if nothing has changed."""
    round: Omitted[Round] = None
    branch: Omitted[str] = None
    """A hash of what is reviewed, by which `--since last` finds the run."""
    source: Omitted[TextHash] = None
    """Where the material was read from."""

    @property
    def is_split(self) -> bool:
        return len(self.parts) > 1

    @property
    def is_unchanged(self) -> bool:
        return bool(self.round and not self.parts)


class StressSpec(Model):
    protocol: Literal["stress-test"] = "stress-test"
    lenses: TextHash
    triggers: list[str]
    """Why the council convenes. With none, the advice is ratified."""


class DecideSpec(Model):
    protocol: Literal["decide"] = "decide"
    briefs: TextHash
    """Each specialist's, as lenses."""
    precedents: TextHash
    reuse: bool = False
    """The one precedent is this very question, and recent."""
    key: str
    deep: bool = False
    research: bool = False
    remember: bool = False
    evidence: TextHash | None = None
    """Local files to search, as material."""


class AnswersSpec(Model):
    protocol: Literal["fanout"] = "fanout"
    fold: bool = False
    continues: str | None = None
    threads: dict[str, TextHash] = {}
    """By seat, the conversation that this run goes on with."""
    decisions: Omitted[TextHash] = None
    """What the threads last said of people's decisions on a review's findings."""


class ProtocolSettings(Section):
    """The base of a plug-in's settings. Each field becomes a flag of its command."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)


class Thread(Model):
    """A conversation so far, less its opening."""

    history: Omitted[TextHash] = None
    """Its last stored turn."""
    size: int = 0
    """In bytes, with its pictures' weight."""
    pictures: Sparse[int] = 0
    spent: Sparse[float] = 0
    """What all earlier turns cost, or can have cost."""


class ChatSpec(Model):
    protocol: Literal["chat"] = "chat"
    about: Omitted[str] = None
    """The run whose chair it questions."""
    narrowing: Omitted[TextHash] = None
    thread: Thread = Thread.model_construct()
    turn: Sparse[int] = 0
    prompt: Omitted[TextHash] = None
    """These two are set in the request of one turn's workflow, whose `thread` ends before it."""


class PluginSpec(Model):
    protocol: str
    settings: dict[str, JsonValue]
    """Kept as JSON, so that the run opens where its protocol is not installed."""


def _kind_of(spec: Any) -> str:
    fields = spec if isinstance(spec, dict) else vars(spec)
    return "plug-in" if "settings" in fields else str(fields.get("protocol"))


Spec = Annotated[
    Annotated[ReviewSpec, Tag("review")]
    | Annotated[StressSpec, Tag("stress-test")]
    | Annotated[DecideSpec, Tag("decide")]
    | Annotated[AnswersSpec, Tag("fanout")]
    | Annotated[ChatSpec, Tag("chat")]
    | Annotated[PluginSpec, Tag("plug-in")],
    Discriminator(_kind_of),
]


class Origin(Model):
    """The pack or template that a run was made from."""

    name: str
    hash: str
    version: str | None = None


class Request(Model):
    run_id: str
    store_id: str
    created_at: datetime
    spec: Spec
    title: TextHash
    material: TextHash
    opening: TextHash
    """The bytes that every prompt of the run opens with, but those on one part of a split."""
    opening_bytes: int
    pictures: Sparse[int] = 0
    """How many its openings show. Each counts in `opening_bytes` as text of as many tokens."""
    file_count: int = 0
    """Of the material, for a forecast."""
    attachments: list[TextHash] = []
    """The texts that `spec` names."""
    tools: Omitted[Toolset] = None
    seats: list[Seat]
    chair: str
    """Empty in a protocol that has none."""
    ledger_chair: str | None = None
    """The ledger's best model off the bench: the chair's stand-in, if it can be reached."""
    options: Options
    seed: int
    queue: str | None
    """The shared task queue of a Temporal service; null on the embedded engine."""
    namespace: Omitted[str] = None
    """That service's. The first release did not record it."""
    out_dir: str | None = None
    tag: str | None = None
    pack: Origin | None = None
    template: Origin | None = None
    scripted: bool = False
    notes: list[Loss] = []
    """What the client has to say about the material, such as what it left out."""
    traceparent: str | None = None
    """The W3C trace context of whoever started the run."""
    takeover_seconds: Omitted[float] = None
    """How long a silent worker is waited for, in place of the usual times."""
    ancestors: list[str] = []
    """The runs that this one retries, nearest first. Their finished calls are reused."""
    first_asked_at: datetime | None = None
    """When the earliest of them began."""
    earlier_routes: Sparse[dict[str, Route]] = {}
    """Where models led in the runs or turns that this goes on from."""
    changes: list[TextHash] = []
    """What people asked those runs to change. It is asked again before any gate."""
    answers: list[Approval] = []
    """Given at this run's gate before Temporal lost its history. Only the new workflow has any."""

    @property
    def snapshot(self) -> TextHash | None:
        return self.tools.snapshot if self.tools else None

    @property
    def reads_repository(self) -> bool:
        return bool(self.tools and self.tools.snapshot and not self.tools.of_material)

    def settings(self, kind: type[S]) -> S:
        """Returns the protocol's own settings as `kind`."""
        if isinstance(self.spec, PluginSpec):
            return kind.model_validate(self.spec.settings)
        assert isinstance(self.spec, kind)
        return self.spec
