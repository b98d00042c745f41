"""What `worker`, `prune` and `delete` print."""

from typing import Literal

from council.schemas.base import Document, Model, Omitted

HistoryFate = Literal[
    "deleted",
    "absent",  # Temporal did not have it, or no longer
    "stays",  # a dry run, or Temporal could not be reached
]


class WorkerProcess(Model):
    process: int
    pid: int
    identity: str


class WorkerStarted(Document):
    type: Literal["council-worker"] = "council-worker"
    identity: str
    namespace: str
    queue: str
    store_id: str
    health_url: str | None
    processes: Omitted[list[WorkerProcess]] = None
    """With `--processes` over 1, those that it started with. `identity` is then the first's."""


class RemovedRun(Model):
    run_id: str
    history: HistoryFate


class SparedRun(Model):
    run_id: str
    why: str


class Removed(Document):
    """With `dry_run`, what would be removed."""

    type: Literal["council-removed"] = "council-removed"
    dry_run: bool
    runs: list[RemovedRun]
    spared: list[SparedRun]
    texts: int
    text_bytes: int
    notes: list[str]
