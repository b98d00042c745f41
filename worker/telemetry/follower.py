"""Hands each event that this process stores to a sink, on a thread that no run waits for."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from council.schemas.events import Event, RunStarted, RunTerminal, StageTerminal, TurnEnded
from council.store.database import StoreUnavailable
from council.store.store import Store
from council.worker.telemetry.run_trace import RunTrace

log = logging.getLogger("council.telemetry")
_BACKLOG = 20_000
_MOST_KNOWN = 256
_CATCH_UP_SECONDS = 3
_GATHER_SECONDS = 0.25
Sink = Callable[[RunTrace, Event], None]


class Follower:
    """A listener for the store. `flush` delivers what it can of what the sink holds, soon."""

    def __init__(self, store: Store, sink: Sink, flush: Callable[[], None] = lambda: None) -> None:
        self._store = store
        self._sink = sink
        self._flush = flush
        self._queue: queue.SimpleQueue[Sequence[Event]] = queue.SimpleQueue()
        self._known: dict[str, tuple[int, list[Event]]] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="council-telemetry", daemon=True)
        self._thread.start()

    def __call__(self, events: Sequence[Event]) -> None:
        if not _is_restored(events) and self._queue.qsize() < _BACKLOG:
            self._queue.put(tuple(events))

    def close(self) -> None:
        self._closing.set()
        self._queue.put(())
        self._thread.join(_CATCH_UP_SECONDS)
        self._flush()

    def _follow(self) -> None:
        while not (self._closing.is_set() and self._queue.empty()):
            by_run: dict[str, list[Event]] = {}
            for _ in range(max(1, self._queue.qsize())):  # a burst costs one read for each run
                for event in self._queue.get():
                    by_run.setdefault(event.run_id, []).append(event)
            for run_id, events in by_run.items():
                with _never_failing():
                    self._pass_on(run_id, events)
            self._closing.wait(_GATHER_SECONDS)

    def _pass_on(self, run_id: str, events: list[Event]) -> None:
        stored = self._read(run_id)
        if start := next((event for event in stored if isinstance(event, RunStarted)), None):
            run_trace = RunTrace(start, stored)
            for event in events:
                if event in run_trace:  # unless it has been pruned since
                    with _never_failing():
                        self._sink(run_trace, event)

    def _read(self, run_id: str) -> list[Event]:
        """The run's events. Those of a run that was met lately are not read again."""
        seq, events = self._known.pop(run_id, (0, []))
        fresh = self._read_after(run_id, seq)
        events = [*events, *(event for _, event in fresh)]
        if events and not isinstance(events[-1], RunTerminal | TurnEnded):
            self._known[run_id] = fresh[-1][0] if fresh else seq, events
            if len(self._known) > _MOST_KNOWN:
                del self._known[next(iter(self._known))]
        return events

    def _read_after(self, run_id: str, seq: int) -> list[tuple[int, Event]]:
        while True:
            try:
                with self._store.read() as reader:
                    return reader.events_after(run_id, seq)
            except StoreUnavailable:
                if self._closing.wait(1):
                    raise


@contextmanager
def _never_failing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Some telemetry was dropped: %s.", type(error).__name__, exc_info=True)


def _is_restored(events: Sequence[Event]) -> bool:
    """A run that arrives with stages already over comes from history, and was reported then."""
    return {RunStarted, StageTerminal} <= {type(event) for event in events}


def stop_following(store: Store) -> None:
    """Blocks briefly. Call it before closing the store: a command may end with `os._exit`."""
    for listener in list(store.listeners):
        if isinstance(listener, Follower):
            store.listeners.remove(listener)
            listener.close()
