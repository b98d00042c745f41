"""Settings for pytest's first process, which all that it starts inherit."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_MEMORY = Path("/dev/shm")
_ROOM = 4 * 2**30


def take_longer_turns():
    """A process that wakes then waits for the running one's turn to end, which spares caches."""
    with suppress(AttributeError, OSError):  # only Linux has it, and a sandbox may refuse
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def keep_files_in_memory():
    """Until pytest ends. Not if TMPDIR names a place, or containers' usual limits apply."""
    if "TMPDIR" in os.environ or not os.access(_MEMORY, os.W_OK):
        return
    if shutil.disk_usage(_MEMORY).free < _ROOM or os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC:
        return
    folder = tempfile.mkdtemp(prefix="council-", dir=_MEMORY)
    Path(folder).chmod(0o711)  # PostgreSQL may run as another user
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
