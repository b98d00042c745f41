"""Finding a server's programs on PATH, or installing them from conda-forge.

Run as a module, with a package, a cache and a folder, it installs the package there.
"""

import asyncio
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.programs.download import from_conda_forge


def find(program: str, package: str, series: str, *, public_copy: Path | None = None) -> Path:
    """With `public_copy`, another account must be able to run it, from there if need be."""
    if (found := shutil.which(program)) and (not public_copy or _is_public(Path(found).resolve())):
        return Path(found).resolve()
    cache, spec = Settings.load().cache_dir / f"{package}-{series}", f"{package} {series}.*"
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / "prefix"
    with FileLock(cache / "lock"):
        if not (cache / "installed").exists():
            print(f"Installing {package} from conda-forge (first use only)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _install(spec, cache, prefix)
            (cache / "installed").touch()
    if public_copy and not _is_public(prefix / "bin" / program):
        _install(spec, cache, prefix := public_copy)  # the programs hold their own folder's path
    return prefix / "bin" / program


def _is_public(program: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in program.parents)


def _install(spec: str, cache: Path, prefix: Path) -> None:
    command = [sys.executable, "-P", __file__, spec, str(cache), str(prefix)]
    done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        hint = "Check the network, or install it yourself and put it on PATH."
        raise CouncilError("ENGINE_UNAVAILABLE", f"Cannot install {spec}: {cause}", hint)


async def _link(spec: str, cache: Path, prefix: Path) -> None:
    """Only the first installation needs the network."""
    import rattler

    if (cache / "installed").exists():
        known = (cache / "prefix" / "conda-meta").glob("*.json")
        records: list[rattler.RepoDataRecord] = [
            rattler.PrefixRecord.from_path(path) for path in known
        ]
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
    else:
        await from_conda_forge(spec, cache)  # into its `prefix`, keeping its `packages`
    os._exit(0)  # no interpreter shutdown for py-rattler's native threads to race with


if __name__ == "__main__":
    asyncio.run(_link(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
