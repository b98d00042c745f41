"""Downloads one GGUF file from Hugging Face: resumed if cut off, and kept only when whole.

huggingface_hub's download neither resumes across commands nor checks the SHA-256.
"""

import asyncio
import hashlib
import re
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from council.activities.providers import loose
from council.activities.providers.connections import Connections, describe
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.atomic import replacing
from council.worker.config.settings import Settings
from council.worker.locks import exclusively

_PART = r"\w[\w.+-]*"
SOURCE = re.compile(rf"({_PART}/{_PART})/((?:{_PART}/)*{_PART}\.gguf)", re.ASCII)
"""OWNER/REPOSITORY/FILE.gguf. No part can lead out of the cache."""
_SILENCE_SECONDS = 60


@dataclass(frozen=True)
class Remote:
    source: str
    size: int
    sha256: str | None


def format_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def cached_path(settings: Settings, source: str) -> Path:
    return settings.cache_dir / "models" / source


async def look_up(settings: Settings, source: str) -> Remote:
    """The hub states these on its redirect to the file."""
    async with _open(settings, "HEAD", source, {}) as response:
        answers = [each.headers for each in (*response.history, response)]
    linked = next((headers for headers in answers if "x-linked-size" in headers), httpx.Headers())
    size = loose.count(linked.get("x-linked-size") or answers[-1].get("content-length"))
    if not size:
        raise _failure(source, "the hub does not state its size")
    digest = re.search(r"\b[0-9a-f]{64}\b", linked.get("x-linked-etag", ""))
    return Remote(source, size, digest[0] if digest else None)


async def download(settings: Settings, remote: Remote, notify: Callable[[str], None]) -> None:
    path = cached_path(settings, remote.source)
    part = path.with_name(f"{path.name}.{(remote.sha256 or str(remote.size))[:16]}.part")
    waiting = f"Waiting for another command to download {path.name}"
    try:
        async with exclusively(path.with_name(f"{path.name}.lock"), lambda: notify(waiting)):
            if path.exists():
                return
            part.touch()
            if (missing := remote.size - part.stat().st_size) > shutil.disk_usage(part).free:
                raise OSError(0, f"it needs {format_size(missing)} more room")
            if missing > 0:
                await _fetch(settings, remote, part, notify)
            if part.stat().st_size < remote.size:
                raise _failure(remote.source, "the download was cut short")
            if not await asyncio.to_thread(_is_whole, part, remote):
                part.unlink()
                raise _failure(remote.source, "what arrived is not the file that the hub lists")
            with replacing(path) as draft:
                part.replace(draft)
    except OSError as error:
        raise CouncilError(
            "CANNOT_WRITE",
            f"Cannot save {path}: {error.strerror}.",
            "Make room there, or download the file elsewhere and name it as gguf:PATH.",
        ) from None


async def _fetch(
    settings: Settings, remote: Remote, part: Path, notify: Callable[[str], None]
) -> None:
    have, shown = part.stat().st_size, -1
    rest = {"range": f"bytes={have}-"} if have else {}
    async with _open(settings, "GET", remote.source, rest) as response:
        with part.open("ab" if response.status_code == 206 else "wb") as file:
            async for chunk in response.aiter_bytes():
                file.write(chunk)
                if file.tell() > remote.size:
                    return
                if (tenths := 10 * file.tell() // remote.size) > shown:
                    shown, name = tenths, remote.source.rpartition("/")[2]
                    notify(f"Downloading {name}, {format_size(remote.size)}: {10 * tenths}%")


def _is_whole(part: Path, remote: Remote) -> bool:
    with part.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return part.stat().st_size == remote.size and remote.sha256 in (None, digest)


@asynccontextmanager
async def _open(
    settings: Settings, method: str, source: str, headers: dict[str, str]
) -> AsyncIterator[httpx.Response]:
    """httpx drops the token when a redirect leads to another host."""
    found = SOURCE.fullmatch(source)
    assert found, "the client checks each source"
    hub = settings.env.get("HF_ENDPOINT", "").strip().rstrip("/") or "https://huggingface.co"
    headers = headers | {"user-agent": "durable-council", "accept-encoding": "identity"}
    if token := settings.env.get("HF_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise CouncilError("BAD_CONFIG", "HF_TOKEN is not a token.", "Correct it, or unset it.")
        headers["authorization"] = f"Bearer {token}"
    try:
        url = httpx.URL(f"{hub}/{found[1]}/resolve/main/{found[2]}")
        transport = httpx.AsyncHTTPTransport(proxy=Connections(settings.env).proxy_for(url))
        async with (
            httpx.AsyncClient(transport=transport, timeout=_SILENCE_SECONDS) as client,
            client.stream(method, url, headers=headers, follow_redirects=True) as response,
        ):
            if response.status_code in (401, 403, 404):
                raise CouncilError(
                    "BAD_MODEL",
                    f"Hugging Face answered {response.status_code} for {source}.",
                    "Check the name, which is gguf:OWNER/REPOSITORY/FILE.gguf or gguf:PATH. "
                    "For a gated model, accept its licence and set HF_TOKEN.",
                )
            if not response.is_success:
                raise _failure(source, f"the hub answered {response.status_code}")
            yield response
    except (httpx.RequestError, httpx.InvalidURL, ValueError) as error:
        raise _failure(source, one_line(describe(error), 200)) from None


def _failure(source: str, cause: str) -> CouncilError:
    return CouncilError(
        "PROVIDER_FAILED",
        f"Could not download {source}: {cause.rstrip('.')}.",
        "Check the network, and HF_ENDPOINT if it is set. Trying again goes on where it stopped.",
    )
