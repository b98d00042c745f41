"""Where things live and what the environment asks for. Every command imports it: keep it light."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote

from council.worker.config.folders import folders

if TYPE_CHECKING:
    from council.schemas.config import Config
    from council.schemas.errors import CouncilError


@dataclass(frozen=True)
class Settings:
    env: Mapping[str, str] = field(repr=False, hash=False)
    """A snapshot of the environment, over the stored keys. It holds keys."""
    config_path: Path
    keys_path: Path
    data_dir: Path
    cache_dir: Path
    """Downloads, shared by all homes."""
    engine_dir: Path
    store_url: str = field(repr=False)
    temporal_address: str | None
    task_queue: str
    started_with: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The environment alone. Loading it again gives the stored keys and config of that moment."""
    stored: frozenset[str] = frozenset()
    """The variables of `env` that came from the key file."""
    keys_fault: "CouncilError | None" = field(default=None, compare=False)

    @classmethod
    def load(cls, env: Mapping[str, str] | None = None) -> Self:
        """Writes nothing, and never fails. A variable that is set but blank counts as unset."""
        snapshot = dict(started_with := dict(os.environ if env is None else env))

        def given(name: str) -> str | None:
            return snapshot.get(name, "").strip() or None

        config_dir, data_dir, cache_dir = home = folders(snapshot)
        config_path, keys_path = config_dir / "config.toml", config_dir / ".env"
        defaults, keys_fault = _stored(keys_path)
        stored = frozenset(name for name in defaults if not given(name) and name != "COUNCIL_HOME")
        snapshot |= {name: defaults[name] for name in stored}
        # A gateway is built from the providers and this mapping alone.
        snapshot["COUNCIL_CATALOGUE_DIR"] = str(data_dir / "catalogue")
        if not given("COUNCIL_GATEWAY") and os.path.lexists(config_path):
            from council.worker.config.reading import configured_gateway

            if gateway := configured_gateway(config_path):
                snapshot["COUNCIL_GATEWAY"] = gateway
        return cls(
            env=snapshot,
            started_with=started_with,
            config_path=config_path,
            keys_path=keys_path,
            stored=stored,
            keys_fault=keys_fault,
            data_dir=data_dir,
            cache_dir=cache_dir,
            engine_dir=home.engine,
            store_url=given("COUNCIL_STORE_URL") or _sqlite_url(data_dir / "store.db"),
            temporal_address=given("TEMPORAL_ADDRESS"),
            task_queue=given("COUNCIL_TASK_QUEUE") or "council",
        )

    def config(self) -> "Config":
        """The user's config.toml as it is now.

        It also refuses an unreadable key file: going on without its keys would reroute models.
        """
        from council.worker.config.reading import read_config

        if self.keys_fault:
            raise self.keys_fault
        return read_config(self.config_path)


def _stored(path: Path) -> "tuple[dict[str, str], CouncilError | None]":
    if not os.path.lexists(path):
        return {}, None
    from council.schemas.errors import CouncilError
    from council.worker.config.keys import read_keys

    try:
        return read_keys(path), None
    except CouncilError as error:
        return {}, error


def _sqlite_url(path: Path) -> str:
    return "sqlite:///" + quote(os.fsencode(path.as_posix()), safe="/:")
