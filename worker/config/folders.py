"""Where a user's files live. Even a command that goes to the warm process imports this."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from platformdirs import PlatformDirs


class Folders(NamedTuple):
    config: Path
    data: Path
    cache: Path

    @property
    def engine(self) -> Path:
        return self.data / "engine"


def folders(env: Mapping[str, str]) -> Folders:
    usual = PlatformDirs("durable-council", appauthor=False)
    if given := env.get("COUNCIL_HOME", "").strip():
        home = Path(os.path.expanduser(given)).resolve()  # noqa: PTH111 (Path's raises on an unknown ~user)
        return Folders(home, home, usual.user_cache_path)
    return Folders(usual.user_config_path, usual.user_data_path, usual.user_cache_path)
