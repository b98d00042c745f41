"""The user's config.toml. Its keys are snake_case, and a misspelt one is an error."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, JsonValue, Tag

from council.schemas.base import Section
from council.schemas.calls import Effort, Wire
from council.schemas.requests import Gateway

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_NAME_OR_TABLE = Discriminator(lambda given: "name" if isinstance(given, str) else "table")

CloudKind = Literal["azure", "bedrock", "vertex", "litellm", "gateway"]


class Deployment(Section):
    """What stands behind a name that a cloud serves."""

    model: str
    """As its maker names it."""
    context: int | None = Field(default=None, gt=0)
    max_output: int | None = Field(default=None, gt=0)
    pictures: bool | None = None


_Served = Annotated[
    Annotated[str, Tag("name")] | Annotated[Deployment, Tag("table")], _NAME_OR_TABLE
]


class ProviderConfig(Section):
    """A server added with `council provider add`."""

    url: str
    wire: Wire = "openai"
    key_env: str | None = None
    """The environment variable that holds its key."""
    structured_output: bool = True
    input_price: _Rate | None = None
    output_price: _Rate | None = None
    context: int | None = Field(default=None, gt=0)
    pictures: bool | None = None
    """Whether its models see pictures, whatever its list says."""
    headers: dict[str, str] = {}
    header_env: dict[str, str] = {}
    """Headers, each with the variable that holds its value."""
    query_env: dict[str, str] = {}
    """The same for query parameters."""
    ca_file: str | None = None
    key_header: str | None = None
    """The header that carries the bare key, in place of the wire's own."""
    key_command: list[str] | None = None
    """A program that prints a token, and its arguments."""
    key_seconds: float = Field(default=300, ge=0, allow_inf_nan=False)
    """The longest that such a token is used."""
    cloud: CloudKind | None = None
    region: str | None = None
    project: str | None = None
    profile: str | None = None
    deployments: dict[str, _Served] = {}

    @property
    def is_cloud(self) -> bool:
        """Then somebody bills its calls and the material goes to them, whatever its address."""
        return bool(self.cloud or self.key_command or self.deployments)

    @property
    def has_rates(self) -> bool:
        """Even one of the two overrides the prices of its list."""
        return self.input_price is not None or self.output_price is not None

    @property
    def variables(self) -> list[str]:
        """Those that its headers and its query need."""
        return [*self.header_env.values(), *self.query_env.values()]

    def deployment(self, name: str) -> Deployment:
        """A name that was not declared stands for itself."""
        served = self.deployments.get(name, name)
        return Deployment(model=served) if isinstance(served, str) else served


class ModelPrice(Section):
    """One model's rates, in US dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    """By default, as `input`."""
    cache_write: _Rate | None = None
    """By default a quarter more, as Anthropic and OpenAI charge."""


class ProviderLimits(Section):
    """How hard one provider may be pressed."""

    concurrency: int | None = Field(default=None, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0, allow_inf_nan=False)


class Specialist(Section):
    """A field that `council decide` can consult."""

    brief: str = Field(min_length=1)
    keywords: list[str] = []


class Preset(Section):
    """A bench saved with `council preset save`."""

    models: list[str] = Field(min_length=1)
    chair: str | None = None

    @property
    def members(self) -> list[str]:
        return list(filter(None, [*self.models, self.chair]))


class Alias(Section):
    """A name for a model with settings of its own."""

    model: str = Field(min_length=1)
    effort: Effort | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_output_tokens: int | None = Field(default=None, ge=16)
    body: dict[str, JsonValue] = {}


_Target = Annotated[Annotated[str, Tag("name")] | Annotated[Alias, Tag("table")], _NAME_OR_TABLE]


class Config(Section):
    council: str | None = None
    """The preset of every run that names no bench."""
    chair: str | None = None
    """The chair of every run that needs one and names none, unless that model has a seat."""
    gateway: Gateway = "auto"
    gguf_context: int = Field(default=16384, ge=1024, le=2**20)
    """The context that `gguf:` models are loaded with, in tokens."""
    aliases: dict[str, _Target] = {}
    presets: dict[str, Preset] = {}
    providers: dict[str, ProviderConfig] = {}
    prices: dict[Annotated[str, Field(pattern=r"^[^/\s]+/\S+$")], ModelPrice] = {}
    """By provider/model. They outrank the provider's list and the price table."""
    limits: dict[str, ProviderLimits] = {}
    """By provider, built-in or added."""
    max_cost: float | None = Field(default=None, gt=0, le=1e7)
    """The ceiling of every run that names none."""
    repo: bool = False
    """Whether a run that does not say reads the git repository that it is started in."""
    searxng_url: str | None = None
    specialists: dict[str, Specialist] = {}

    @property
    def targets(self) -> dict[str, str]:
        """What each alias stands for."""
        return {name: to if isinstance(to, str) else to.model for name, to in self.aliases.items()}
