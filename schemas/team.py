"""The team's file, .council.toml, which the action also reads as .github/council.toml."""

from typing import Literal

from pydantic import Field

from council.schemas.base import Section
from council.schemas.limits import MAX_TURNS, MIN_PART_KB
from council.schemas.requests import FailOn, Positive

TEAM_FILE = ".council.toml"


class PathRule(Section):
    text: str = Field(min_length=1)
    paths: list[str] = []
    """Globs. With none, it holds everywhere."""


class TeamSettings(Section):
    """None of these can hold an address, a credential or a command."""

    models: list[str] = []
    council: str | None = None
    chair: str | None = None
    fallback_chair: str | None = None
    critic: str | None = None
    lenses: list[str] = []
    debate: bool = False
    repo: bool = False
    split: bool = False
    part_size: int | None = Field(default=None, ge=MIN_PART_KB)
    """In KB."""
    include: list[str] = []
    exclude: list[str] = []
    max_turns: int | None = Field(default=None, ge=1, le=MAX_TURNS)
    prompt: str | None = None
    fail_on: FailOn = "rethink"
    """The default is the action's. Elsewhere there is a gate only if one is set."""
    secrets: Literal["refuse", "redact", "allow"] = "refuse"
    max_cost: Positive | None = None
    max_output_tokens: int | None = Field(default=None, ge=16)
    timeout: float | None = Field(default=None, gt=0, le=1e5)
    """Minutes for one call."""
    rules: list[PathRule] = []
