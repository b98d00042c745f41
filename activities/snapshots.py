"""Keeps the snapshots that a worker's tools are reading in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from council.rules.repository.files import Files
from council.schemas.base import TextHash
from council.schemas.repository import Snapshot
from council.store.store import MissingText, Store

_MOST_BYTES = 512 * 2**20
_BATCH = 200


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._texts: OrderedDict[TextHash, bytes] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        self.files = lru_cache(8)(self._files)

    def load(self, names: Sequence[TextHash]) -> Iterator[bytes]:
        for start in range(0, len(names), _BATCH):
            batch = names[start : start + _BATCH]
            found = self._batch(batch)
            for name in batch:
                if name not in found:
                    raise MissingText(name)
                yield found[name]

    def _files(self, name: TextHash) -> Files:
        return Files(Snapshot.model_validate_json(self._store.text(name)), self.load)

    def _batch(self, names: Sequence[TextHash]) -> dict[TextHash, bytes]:
        with self._lock:  # so that seats who search at once share one read
            found = {name: self._texts[name] for name in names if name in self._texts}
            if lacking := [name for name in names if name not in found]:
                with self._store.read() as reader:
                    read = reader.texts(lacking)
                found |= read
                self._texts.update(read)
                self._bytes += sum(map(len, read.values()))
                while self._bytes > _MOST_BYTES:
                    self._bytes -= len(self._texts.popitem(last=False)[1])
            return found
