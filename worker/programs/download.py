"""Run as a process, with a program, a source and a folder: leaves it there whole, or not at all."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

SERIES = "1.7"
"""One minor version, because the dev server does not migrate its database."""
PROGRESS = "Downloading"
_EXE = ".exe" if sys.platform == "win32" else ""


@dataclass(frozen=True)
class Program:
    name: str
    command: str
    variable: str
    """Names the user's own copy."""
    folder: str
    """In the cache."""
    path: str
    """Of its executable in that folder. The first part is what a download leaves."""
    sources: Mapping[str, Callable[[Path], Awaitable[Path]]]

    @property
    def product(self) -> str:
        return self.path.partition("/")[0]


async def from_conda_forge(spec: str, staging: Path) -> Path:
    import rattler
    from rattler.install import InstallerReporter

    class Reporter(InstallerReporter):
        shown = -1

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            if total == largest and (fifths := 5 * progress // total) > self.shown:
                self.shown = fifths
                print(f"{PROGRESS} {sum(sizes) / 1e6:.0f} MB: {20 * fifths}%", flush=True)

    records = await rattler.solve(
        [os.environ.get("COUNCIL_CONDA_CHANNEL", "").strip() or "conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=staging / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    sizes = [record.size or 0 for record in records]
    largest = max(sizes) or -1  # the packages arrive side by side, so this one sets the pace
    reporter = Reporter()  # type: ignore[abstract]  # the other callbacks do nothing
    prefix = staging / "prefix"
    await rattler.install(
        records, prefix, cache_dir=staging / "packages", show_progress=False, reporter=reporter
    )
    return prefix


async def _temporal_from_conda_forge(staging: Path) -> Path:
    prefix = await from_conda_forge(f"temporalio-cli {SERIES}.*", staging)
    return next(prefix.rglob(f"bin/temporal{_EXE}"))


async def _llama_from_conda_forge(staging: Path) -> Path:
    """With its libraries. On a Mac the usual build uses the GPU at no cost in size."""
    return await from_conda_forge("llama.cpp" + " * cpu*" * (sys.platform != "darwin"), staging)


async def _from_temporal(staging: Path) -> Path:
    """The SDK downloads only as a step of starting a server, so one runs for a moment."""
    from temporalio.testing import WorkflowEnvironment

    server = await WorkflowEnvironment.start_local(
        download_dest_dir=str(staging), dev_server_download_version=f"v{SERIES}.0"
    )
    await server.shutdown()
    return next(staging.glob("temporal-*"))


TEMPORAL = Program(
    "the Temporal server",
    "temporal",
    "COUNCIL_TEMPORAL_BIN",
    f"temporal-{SERIES}",
    f"temporal{_EXE}",
    {"conda-forge": _temporal_from_conda_forge, "Temporal's own site": _from_temporal},
)
LLAMA = Program(
    "llama.cpp",
    "llama-server",
    "COUNCIL_LLAMA_BIN",
    "llama.cpp",
    f"installed/{'Library/' if _EXE else ''}bin/llama-server{_EXE}",
    {"conda-forge": _llama_from_conda_forge},
)


async def _main(command: str, source: str, staging: Path) -> None:
    program = next(each for each in (TEMPORAL, LLAMA) if each.command == command)
    try:
        product = await program.sources[source](staging)
        if sys.platform != "win32":  # a power cut must not leave half a program in the cache
            for path in filter(Path.is_file, [product, *product.glob("**/*")]):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        product.replace(staging / program.product)
    except Exception as error:
        print(*str(error).split(), flush=True)
        os._exit(1)
    os._exit(0)  # no interpreter shutdown for py-rattler's native threads to race with


if __name__ == "__main__":
    asyncio.run(_main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
