"""Finds a program that we run, such as the Temporal CLI, or installs it once for all homes."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from council.rules.text.printable import one_line
from council.worker.config.settings import Settings
from council.worker.engine.failures import unavailable
from council.worker.locks import exclusively
from council.worker.programs.download import PROGRESS, TEMPORAL, Program

_SILENCE_SECONDS = 300
Notify = Callable[[str], None]


async def temporal_binary(settings: Settings, notify: Notify) -> Path:
    return await provided(TEMPORAL, settings, notify)


def installed(program: Program, settings: Settings) -> Path | None:
    search_path = settings.env.get("PATH", "")
    if chosen := settings.env.get(program.variable, "").strip():
        if found := shutil.which(os.path.expanduser(chosen), path=search_path or os.defpath):  # noqa: PTH111
            return Path(found).absolute()
        raise unavailable(
            f"{program.variable} names {one_line(chosen)}, which is not an executable file.",
            f"Point it at `{program.command}`, or unset it to have one installed.",
        )
    # A relative entry on PATH would run a file from the tree under review.
    folders = [folder for folder in search_path.split(os.pathsep) if Path(folder).is_absolute()]
    if found := shutil.which(program.command, path=os.pathsep.join(folders)):
        return Path(found)
    binary = settings.cache_dir / program.folder / program.path
    return binary if os.path.lexists(binary) else None


async def provided(program: Program, settings: Settings, notify: Notify) -> Path:
    if found := installed(program, settings):
        return found
    folder = settings.cache_dir / program.folder
    waiting = f"Waiting for another command to install {program.name}"
    try:
        async with exclusively(folder / "install.lock", lambda: notify(waiting)):
            if not (folder / program.path).exists():
                await _install(program, folder, settings, notify)
    except OSError as error:
        raise unavailable(
            f"Cannot install {program.name} in {folder}: {error.strerror}.",
            f"Make that folder writable, with 1.5 GB free, or {_own_copy(program)}",
        ) from error
    return folder / program.path


async def _install(program: Program, folder: Path, settings: Settings, notify: Notify) -> None:
    for abandoned in [*folder.glob("partial-*"), folder / program.product]:
        shutil.rmtree(abandoned, ignore_errors=True)
    causes = []
    for source in program.sources:
        notify(f"Installing {program.name} from {source} (first use only)")
        with tempfile.TemporaryDirectory(
            prefix="partial-", dir=folder, ignore_cleanup_errors=True
        ) as staging:
            cause = await _download(program, source, Path(staging), settings, notify)
            if cause is None:
                (Path(staging) / program.product).replace(folder / program.product)
                return
        causes.append(f"{source}: {cause}")
    raise unavailable(
        f"Could not download {program.name}. {'; '.join(causes)}",
        f"Check the network and try again, or {_own_copy(program)}",
    )


def _own_copy(program: Program) -> str:
    return f"install `{program.command}` yourself and put it on PATH or in {program.variable}."


async def _download(
    program: Program, source: str, staging: Path, settings: Settings, notify: Notify
) -> str | None:
    """Returns why it failed. A process of its own can be cancelled, and its crash is not ours."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "council.worker.programs.download"),
        *(program.command, source, staging),
        env={**os.environ, **settings.env},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    assert process.stdout is not None
    cause = "it gave no reason"
    try:
        while raw := await asyncio.wait_for(process.stdout.readline(), _SILENCE_SECONDS):
            line = one_line(raw.decode(errors="replace"), 300)
            if line.startswith(PROGRESS):
                notify(line)
            elif line:
                cause = line
    except TimeoutError:
        cause = f"no progress in {_SILENCE_SECONDS} seconds"
    finally:
        if not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        await process.communicate()
    return None if (staging / program.path).exists() else cause
