"""Starts Temporal through the system's loader, which saves a CPU-second at each start."""

import os
import shlex
import subprocess
from pathlib import Path

TEMPORAL = "COUNCIL_TEMPORAL_BIN"


def use_for_temporal(folder):
    """The server hashes its process's program: 590 MB, or the loader's 200 KB."""
    loader = next(Path("/").glob("lib*/ld-linux-*.so.?"), None)
    if not (loader and (binary := os.environ.get(TEMPORAL))):
        return
    if subprocess.run([loader, "--verify", binary], capture_output=True).returncode == 0:
        script = folder / "temporal"
        script.write_text(f'#!/bin/sh\nexec {shlex.join([str(loader), binary])} "$@"\n')
        script.chmod(0o755)
        os.environ[TEMPORAL] = str(script)
