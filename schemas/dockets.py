"""The first release's names for `council.schemas.steps`, which programs still import."""

from council.schemas.steps import Bench, Preflight, RunSnapshot, StepInput, StepResult

__all__ = ["Bench", "Derive", "Derived", "Docket", "Preflight"]

Docket, Derive, Derived = RunSnapshot, StepInput, StepResult
