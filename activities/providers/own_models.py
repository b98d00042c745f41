"""`gguf:` models, which the process that hosts a run serves for it. A fleet's worker has none."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from council.activities.providers.endpoints import Endpoint
from council.rules.models.aliases import GGUF
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.usage import Price

PROVIDER = "GGUF"
"""In upper case, so that no added provider can have this name."""


class OwnModels(Protocol):
    def context(self, source: str) -> int:
        """Raises for a source that is not one of the run's."""

    def serving(self, source: str) -> AbstractAsyncContextManager[Endpoint]:
        """Waits for its turn, and loads the model."""


def required(own: OwnModels | None) -> OwnModels:
    if own is None:
        raise CouncilError(
            "BAD_MODEL",
            f"{GGUF} models run only on the embedded engine, and only when a run names them.",
            "For a Temporal service, serve the file with llama.cpp, "
            "and add that server on the workers with `council provider add`.",
        )
    return own


def route_to(own: OwnModels | None, model: str, source: str) -> Route:
    return Route(
        model=model,
        provider=PROVIDER,
        model_id=source,
        hosted=False,
        always_structured=True,
        sees_pictures=False,
        price=Price(input=0, output=0),
        context=required(own).context(source),
    )
