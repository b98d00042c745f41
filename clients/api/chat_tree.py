"""The folder that a chat reads, and whether it has moved on since its snapshot."""

import os
from contextlib import suppress
from pathlib import Path

from council.clients.orders import Order
from council.inputs.git import Repository, top_of
from council.rules.text.hashing import text_hash
from council.schemas.base import Model


class Tree(Model):
    folder: str
    stamp: str

    @classmethod
    def of(cls, order: Order) -> "Tree":
        named = Path(order.repo).resolve() if isinstance(order.repo, str | Path) else None
        folder = named or top_of(Path.cwd()) or Path.cwd()
        return cls(folder=str(folder), stamp=_stamp(folder))

    @property
    def has_moved(self) -> bool:
        return Path(self.folder).is_dir() and _stamp(Path(self.folder)) != self.stamp


def _stamp(folder: Path) -> str:
    """From the names, sizes and times of what git sees. It opens no file, so no filter runs."""
    if not top_of(folder):
        return ""
    listing = "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--full-name"
    repository, facts = Repository(folder), []
    for name in sorted({*repository.run(*listing).stdout.split(b"\0")} - {b""}):
        with suppress(OSError):
            if (path := repository.top / os.fsdecode(name)).is_relative_to(folder):
                facts.append((name, (found := path.lstat()).st_size, found.st_mtime_ns))
    return text_hash(repr(facts))
