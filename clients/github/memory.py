"""Carries a pull request's runs from one job's store to the next, in a folder that is signed.

Whoever can write to the cache can replace that folder. Only a job with the repository's secrets,
which a fork's never has, can sign one.
"""

import hmac
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from council.activities.providers.hosted import HOSTED
from council.projections.recording import record
from council.projections.review.earlier import last_review, runs_of_branch
from council.projections.run_list import refresh_row
from council.projections.state import fold
from council.rules.text.hashing import text_hash
from council.schemas.errors import ABORTED, Exit
from council.schemas.events import RUN_END, Event, RunStarted, RunTerminal, stamp
from council.schemas.github import GateState
from council.schemas.repository import Snapshot
from council.store.atomic import replacing
from council.store.cipher import PLAIN, KeyRefused
from council.store.encryption import Encryption
from council.store.store import MissingText, Reader, Store
from council.worker.config.settings import Settings
from council.worker.config.store_key import store_key

KEY_VARIABLE = "COUNCIL_STATE_KEY"
_SHORTEST_KEY = 16
_STATE = "state.json"


class Forgotten(Exception):
    """Says why there is no state to go on from."""


class Memory:
    def __init__(self, folder: Path, settings: Settings, branch: str) -> None:
        """`branch` is that of the pull request's runs, and a state is signed for it alone."""
        key = store_key(settings.env)
        self._cipher = Encryption.derived(key, _STATE) if key else PLAIN
        self.state = GateState()
        self._folder, self._branch = folder, branch
        self._sound: set[str] = set()
        """The texts that the folder is known to hold."""
        self._saved: set[tuple[str, str]] = set()
        own = [provider.key_env for provider in settings.config().providers.values()]
        names = [KEY_VARIABLE, *(name for each in HOSTED.values() for name in each.key_envs), *own]
        keys = (settings.env.get(name or "", "").strip() for name in names)
        self._key = next((key for key in keys if len(key) >= _SHORTEST_KEY), None)

    def restore(self, store: Store) -> None:
        if not self._key:
            raise Forgotten("this job has no secret to check or sign a state with")
        try:
            signature, _, body = (self._folder / _STATE).read_bytes().partition(b"\n")
            if not hmac.compare_digest(signature, self._signature(body)):
                raise Forgotten(
                    "the state was not signed for this pull request with this job's key"
                )
            state = GateState.model_validate_json(self._cipher.open(body, _STATE))
            texts = {name: self._text(name) for names in state.texts.values() for name in names}
        except FileNotFoundError as error:
            is_first = error.filename == str(self._folder / _STATE)
            raise Forgotten(
                "no earlier job left a state" if is_first else "the state is incomplete"
            ) from None
        except (OSError, ValueError, KeyRefused):
            raise Forgotten("the state cannot be read") from None
        for run_id, events in state.events.items():
            with store.write(run_id) as writer:
                if writer.removed:
                    continue
                is_known = bool(writer.events(run_id, RunStarted))
                writer.put_texts({name: texts[name] for name in state.texts[run_id]})
                writer.append(events)
                refresh_row(writer, run := fold(writer.events(run_id)))
                if not (run.end or is_known):  # its engine went with its job
                    when = stamp(run_id, datetime.now(UTC), *RUN_END)
                    end = RunTerminal(
                        **when, status="aborted", exit_code=Exit.FAILED, error=ABORTED
                    )
                    record(writer, [end])
        self.state = state

    def note(self, **facts: object) -> None:
        self.state = self.state.model_copy(update=facts)

    def lacks(self, event: Event) -> bool:
        """Its time cannot tell, since an event is dated before it is stored."""
        return (event.run_id, event.id) not in self._saved

    def save(self, store: Store) -> None:
        """The latest run with those that it retries, and the review that a round would follow."""
        if not self._key:
            return
        latest = next(runs_of_branch(store, self._branch), None)
        fit = last_review(store, self._branch)
        runs = [latest.run_id, *latest.ancestors] if latest else []
        try:
            self._write(store, [*runs, fit.request.run_id] if fit else runs)
        except MissingText:  # an earlier run's loss must not cost the latest its receipts
            self._write(store, runs)

    def _write(self, store: Store, runs: list[str]) -> None:
        (self._folder / "texts").mkdir(parents=True, exist_ok=True)
        with store.read() as reader:
            events = {
                run: found
                for run in runs
                if not reader.removal(run) and (found := reader.events(run))
            }
            texts = {run: sorted(_needed(reader, run)) for run in events}
            names = {name for each in texts.values() for name in each}
            self._write_texts(reader, names)
        state = self.state.model_copy(update={"events": events, "texts": texts})
        body = self._cipher.seal(state.model_dump_json().encode(), _STATE)
        with replacing(self._folder / _STATE) as draft:
            draft.write_bytes(self._signature(body) + b"\n" + body)
        self._saved = {(run, event.id) for run, own in events.items() for event in own}
        for stale in set((self._folder / "texts").iterdir()) - set(map(self._path, names)):
            stale.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / "texts" / self._cipher.name_of(name)

    def _write_texts(self, reader: Reader, names: Iterable[str]) -> None:
        for name in set(names) - self._sound:
            with replacing(self._path(name), sync=False) as draft:
                draft.write_bytes(self._cipher.seal(reader.text(name).encode(), "texts"))
        self._sound = set(names)

    def _text(self, name: str) -> str:
        text = self._cipher.open(self._path(name).read_bytes(), "texts").decode()
        if text_hash(text) != name:
            raise Forgotten("the state has been altered")
        self._sound.add(name)
        return text

    def _signature(self, body: bytes) -> bytes:
        key = hmac.digest((self._key or "").encode(), f"council {self._branch}".encode(), "sha256")
        return hmac.digest(key, body, "sha256").hex().encode()


def _needed(reader: Reader, run_id: str) -> set[str]:
    """Only a retry reads a snapshot's files again, and a complete run needs none."""
    names, state = set(reader.names_of_texts(run_id)), fold(reader.events(run_id))
    if state.status == "complete" and state.request.reads_repository:
        listing = reader.text(state.request.snapshot or "")
        names -= Snapshot.model_validate_json(listing).texts - {*state.request.attachments}
    return names
