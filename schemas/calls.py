"""One call to a provider: where it goes, what is asked, and what came back."""

from typing import Any, Literal

from pydantic import JsonValue

from council.schemas.base import Model, Omitted, Sparse
from council.schemas.messages import Message
from council.schemas.usage import Price, Usage

Wire = Literal["openai", "responses", "anthropic", "gemini"]

TOOLS = "tools"
"""Their name among the parameters that a server may refuse."""


Effort = Literal["low", "medium", "high"]


class ModelSettings(Model):
    """What the user has set for one seat's calls. The rest is left to the provider."""

    effort: Omitted[Effort] = None
    temperature: Omitted[float] = None
    max_output_tokens: Omitted[int] = None
    body: Sparse[dict[str, JsonValue]] = {}
    """More fields for each request."""


class Route(Model):
    """Where a model name leads. It is recorded, so it holds no key and no address."""

    model: str
    """The name as the user gave it."""
    provider: str
    model_id: str
    """The name that the provider knows."""
    hosted: bool
    """False for a server that the user added."""
    cloud: Sparse[bool] = False
    """An added one that is a company's cloud or gateway, and so neither free nor local."""
    always_structured: bool
    """Whether first asks carry the reply's JSON Schema too, and not only repairs."""
    price: Price | None = None
    """The dearest rates that a call can be billed at; null when unknown."""
    priced_as: Omitted[str] = None
    """If the price is the user's, the id that it is under, which may be the list's."""
    list_price: Omitted[Price] = None
    """What its provider's list said, for when the list is down or the user's price is gone."""
    context: int | None = None
    max_output: int | None = None
    sees_pictures: Omitted[bool] = None
    """Null when unknown."""
    settings: Omitted[ModelSettings] = None

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.model_id}"


FaultKind = Literal[
    "auth",
    "billing",
    "rate-limit",
    "server",
    "connection",
    "unknown-model",
    "bad-request",
    "parameter",  # the server refuses an optional parameter, or this output cap
    "overflow",  # the prompt does not fit the model's context
    "bad-stream",  # 200, but no complete answer: keep-alives only, HTML, a cut stream
    "no-answer",  # a finished reply that holds reasoning at most
    "blocked",
    "too-large",
    "backstop",
    "timeout",
    "budget",  # the cost ceiling left no room, so nothing was sent
    "cancelled",  # by an abort, or as a straggler
    "interrupted",  # by the worker's death or a pause; never the seat's fault
    "internal",
]


class Fault(Model):
    """Why a call gave no answer. `message` quotes the provider, with secrets masked."""

    kind: FaultKind
    message: str
    remedy: str
    retryable: bool = False
    status: Omitted[int] = None
    retry_after: Omitted[float] = None
    """Seconds that the provider asked us to wait."""
    drop: Omitted[str] = None
    """With kind `parameter`: add this to `CallSettings.without` and ask again."""
    lower_cap: Omitted[int] = None
    """With kind `parameter`: ask again with this output cap."""


class CallSettings(Model):
    route: Route
    max_output_tokens: int
    cap_required: bool = False
    """A cost ceiling rests on the cap, so the call may never go out without it."""
    reply_schema: dict[str, Any] | None = None
    without: frozenset[str] = frozenset()
    backstop_seconds: float
    timeout_seconds: float
    goes_on: bool = False
    """More turns may follow, so the whole conversation is worth caching."""
    forbids_tools: bool = False
    """The tools are still listed, since the list is part of the cached prefix."""

    @property
    def wanted(self) -> ModelSettings:
        return self.route.settings or ModelSettings()


class Call(CallSettings):
    """A call of one turn, as the first release described it."""

    prefix: str
    tail: str


class Reply(Model):
    """Without a fault there is a `message`, and it calls tools or has a `text`."""

    text: str = ""
    """Free of reasoning and of keys."""
    message: Message | None = None
    cut: bool = False
    """The output cap or the context window ended the answer, or came before it."""
    fault: Fault | None = None
    finish_reason: str | None = None
    """The provider's own word."""
    model: str | None = None
    """The model that the provider says answered."""
    usage: Usage
    ttft_ms: int | None = None
    duration_ms: int
