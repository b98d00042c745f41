"""Changes files that belong to other programs."""

import json
from pathlib import Path
from typing import Any

from council.schemas.errors import CouncilError
from council.store.atomic import replacing
from council.worker.config.user_files import explaining_write

SERVERS = "mcpServers"


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}."
        raise CouncilError("BAD_CONFIG", message, "Mend that, and run this again.") from None


def parse_settings(path: Path, data: bytes | None) -> dict[str, Any]:
    try:
        settings = json.loads((data or b"").decode("utf-8-sig").strip() or "{}")
        if not isinstance(settings, dict) or not isinstance(settings.get(SERVERS, {}), dict):
            raise ValueError(f"it, or its {SERVERS}, is not an object")
        dump_settings(settings)  # refuses what could not be written back
    except (ValueError, RecursionError) as error:
        raise CouncilError(
            "BAD_CONFIG",
            f"{path} is not valid settings: {error}. Nothing was changed.",
            "Mend it by hand, and run this again.",
        ) from None
    return settings


def dump_settings(settings: dict[str, Any]) -> bytes:
    text = json.dumps(settings, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")  # which for a lone surrogate is JSON's escape


def replace(path: Path, old: bytes | None, new: bytes, new_mode: int) -> None:
    """Atomically, keeping a link, the mode and the owner, and only if it still holds `old`."""
    target, hint = path.resolve(), "Run this again; it is safe to repeat."
    with explaining_write(path, hint):
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, mode=new_mode, edit=True) as draft:
            draft.write_bytes(new)
            if read_bytes(target) != old:
                message = f"Another program has just changed {path}."
                raise CouncilError("CANNOT_WRITE", message, hint)
