"""`gguf:` models: naming their files, getting them with consent, and serving them to one run."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from council.activities.providers.gateway import Gateway
from council.clients.session import Session
from council.rules.models.aliases import GGUF, sources_of
from council.rules.models.presets import EMBEDDED
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.worker.llama import hub
from council.worker.llama.server import Llamas
from council.worker.programs.download import LLAMA
from council.worker.programs.finding import installed, provided

CONSENT = "COUNCIL_ALLOW_DOWNLOAD"
_LARGE_BYTES = 100_000_000
_LLAMA_BYTES = 200_000_000
_SPLIT = re.compile(r"-\d{5}-of-\d{5}\.gguf$")


def settled(name: str) -> str:
    """With a path made absolute, so that the run can be resumed from any folder."""
    source = name.removeprefix(GGUF)
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111 (Path's raises on an unknown ~user)
    if os.path.lexists(path) or not hub.SOURCE.fullmatch(source):
        _check_file(path)
        return f"{GGUF}{path}"
    if _SPLIT.search(source):
        raise CouncilError(
            "BAD_MODEL",
            f"{source} is one part of a split model.",
            "Download all its parts, and name the first as gguf:PATH.",
        )
    return name


@asynccontextmanager
async def own_gateway(
    session: Session, names: Iterable[str], aliases: Mapping[str, str]
) -> AsyncIterator[tuple[Gateway, Llamas]]:
    """A gateway that can reach the files which `names` stand for, and no others."""
    settings, config = session.settings, session.settings.config()
    files = {
        source: hub.cached_path(settings, source) if hub.SOURCE.fullmatch(source) else Path(source)
        for source in sources_of(names, aliases)
    }
    llamas = Llamas(files, config.gguf_context, settings.env)
    gateway = Gateway(config.providers, settings.env, llamas, config.prices)
    try:
        yield gateway, llamas
    finally:
        await asyncio.gather(llamas.aclose(), gateway.aclose())


async def provide(session: Session, llamas: Llamas, *, consent: bool = False) -> None:
    """Gets whatever is missing of llama.cpp and the models."""
    settings = session.settings
    remotes = [
        await hub.look_up(settings, source)
        for source, path in llamas.files.items()
        if hub.SOURCE.fullmatch(source) and not os.path.lexists(path)
    ]
    sizes = {remote.source.rpartition("/")[2]: remote.size for remote in remotes}
    if not installed(LLAMA, settings):
        sizes[LLAMA.name] = _LLAMA_BYTES
    if sum(sizes.values()) > _LARGE_BYTES and not consent:
        _ask(session, sizes)
    llamas.binary = await provided(LLAMA, settings, session.notify)
    for remote in remotes:
        await hub.download(settings, remote, session.notify)
    for path in llamas.files.values():
        _check_file(path)


async def fetch_ahead(session: Session, name: str) -> list[Path]:
    """The files of a model or a preset. To ask for them is to consent."""
    config = session.settings.config()
    names = list(EMBEDDED) if name == "embedded" else [name]
    if saved := config.presets.get(name):
        names = saved.members
    targets = [settled(GGUF + source) for source in sources_of(names, EMBEDDED | config.targets)]
    if not targets:
        raise CouncilError(
            "BAD_ARGS",
            f"{one_line(name, 200)} stands for no {GGUF} model.",
            "Name the preset embedded, or a model as gguf:OWNER/REPOSITORY/FILE.gguf.",
        )
    async with own_gateway(session, targets, {}) as (_, llamas):
        await provide(session, llamas, consent=True)
        return list(llamas.files.values())


async def try_each(session: Session, llamas: Llamas) -> None:
    """So that a file which cannot be loaded is refused before any other seat is paid."""
    for source, path in llamas.files.items():
        session.notify(f"Checking that {one_line(path.name)} loads")
        async with llamas.serving(source):
            pass


def _ask(session: Session, sizes: dict[str, int]) -> None:
    if session.settings.env.get(CONSENT, "").strip().lower() in ("1", "true", "yes"):
        return
    what = f"about {hub.format_size(sum(sizes.values()))} ({', '.join(sizes)})"
    if not session.confirm(f"Download {what} into {session.settings.cache_dir}?"):
        raise CouncilError(
            "BAD_ARGS",
            f"This needs a download of {what}, and nobody has agreed to it.",
            f"Agree at a terminal, set {CONSENT}=1, or run `council models --download NAME`.",
        )


def _check_file(path: Path) -> None:
    try:
        magic = b""
        if path.stat() and path.is_file():  # opening a pipe would wait for ever
            with path.open("rb") as file:
                magic = file.read(4)
        fault = None if magic == b"GGUF" else "it is not a GGUF file"
    except (OSError, ValueError) as error:
        fault = getattr(error, "strerror", None) or str(error)
    if fault:
        raise CouncilError(
            "BAD_MODEL",
            f"Cannot use {one_line(str(path), 300)} as a model: {fault}.",
            "Name a file as gguf:PATH, or one on Hugging Face as gguf:OWNER/REPOSITORY/FILE.gguf.",
        )
