"""The Python API. The command line, too, does everything through it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from council.clients.api.run import Run
from council.clients.hosting.deployments import deployment_of
from council.clients.session import Session
from council.projections.run_list import find_kept_run, find_run, list_runs
from council.projections.state import lost_start
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.events import RUN_START, RunStarted
from council.schemas.requests import Options, Request
from council.schemas.runs import DryRun, RunStatus, RunSummary
from council.worker.config.settings import Settings

if TYPE_CHECKING:
    from council.clients.api.chat import Chat
    from council.clients.api.requests import Submission
    from council.clients.orders import NewChat, Order
    from council.clients.orders.base import Sources
    from council.rules.secrets import Policy
    from council.schemas.ledger import Stats
    from council.schemas.precedents import Precedent
    from council.schemas.spend import GroupBy, SpendReport
    from council.schemas.store import StoreConverted, StoreVerified
    from council.schemas.tally import Tally
    from council.schemas.verdict import DecisionEntry, Verdict

log = logging.getLogger("council")


class Council:
    """Use it in `async with`. Leaving the block pauses any run that it is still hosting."""

    def __init__(
        self,
        env: Mapping[str, str] | None = None,
        *,
        notify: Callable[[str], None] = log.warning,
        confirm: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`env` replaces the process's environment. `notify` gets notices meant for a person,
        and `confirm` the questions that only a person can answer."""
        self.session = Session(Settings.load(env), notify, confirm)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def start(
        self,
        order: "Order",
        *,
        detach: bool = False,
        earlier_routes: Mapping[str, Route] | None = None,
        before_storing: Callable[[], Awaitable[None]] | None = None,
    ) -> Run:
        """Checks the order, and starts its run. With `detach`, the run outlives this process.
        A model that `earlier_routes` has on the user's own server may not leave it.
        `before_storing` is called once the order has been read, and may still refuse it."""
        from council.clients.api.requests import refuse_chat
        from council.clients.api.submitting import submission_of

        new = refuse_chat(await submission_of(self.session, order))
        routes = {**new.request.earlier_routes, **(earlier_routes or {})}
        request = new.request.model_copy(update={"earlier_routes": routes})
        return await self._launch(replace(new, request=request), detach, before_storing)

    async def chat(self, chat: "NewChat | str") -> "Chat":
        """Opens a chat, or takes one up by its id. A council's id opens one with its chair."""
        from council.clients.api.chats import find_chat, open_chat
        from council.clients.orders import NewChat

        if isinstance(chat, NewChat):
            return await open_chat(self.session, chat)
        return await find_chat(self.session, chat) or await self.chat(NewChat(about=chat))

    async def dry_run(self, order: "Order") -> DryRun:
        """The bench, routes, calls and cost of an order. It calls no model and stores no run."""
        from council.clients.api.submitting import dry_run_of, submission_of

        return await dry_run_of(self.session, (await submission_of(self.session, order)).request)

    async def retry(
        self,
        run: Run,
        *,
        chair: str | None = None,
        options: Options | None = None,
        out_dir: str | Path | None = None,
        beside: bool = False,
        detach: bool = False,
    ) -> Run:
        """Starts a linked run, which pays only for the calls that no run of its family finished.

        With `beside`, its folder goes beside that of `run`, and not in the working folder. A
        degraded draft that waits for approval is aborted, and the retry's takes its place.
        """
        from council.clients.api.requests import from_run

        state = (await run.view()).state
        if not state.can_be_retried:
            await run.status()  # which records the end of one that was terminated
            state = (await run.view()).state
        if not state.can_be_retried:
            way_on = f"approve {run.id} --as ANSWER" if state.gate else f"resume {run.id}"
            raise CouncilError(
                "BAD_ARGS",
                f"Run {run.id} has not ended.",
                f"Go on with `council {way_on}`, or end it with `council abort {run.id}`.",
            )
        if not state.end:
            await run.deployment.client()  # which refuses one that could not be aborted from here
        again = await asyncio.to_thread(
            from_run, self.session, state, chair, options, out_dir, beside=beside
        )
        retry = await self._launch(again, detach)  # first, so that a refusal costs no draft
        if not state.end:
            await run.abort()
        return retry

    async def follow_up(
        self,
        run: Run,
        prompt: str,
        *,
        context: "Sources" = (),
        fold: bool = False,
        options: Options | None = None,
        secrets: "Policy" = "refuse",
        out_dir: str | Path | None = None,
        detach: bool = False,
    ) -> Run:
        """Asks a run's chair, or else the models that answered it, a question of their answer.
        `context` adds files or a git change to what they have seen."""
        from council.clients.api.requests import from_order
        from council.clients.orders.answers import FollowUp, following_efforts
        from council.rules.models.seats import for_another_bench

        kept = run.request.options.model_copy(update={"require_approval": False})
        view, options = await run.view(), options or kept
        efforts = following_efforts(options, view.request, view.state)
        order = FollowUp(
            earlier=run.id,
            prompt=prompt,
            context=context,
            fold=fold,
            secrets=secrets,
            out_dir=out_dir,
            options=for_another_bench(options).model_copy(update=efforts),
            tag=run.request.tag,
        )
        return await self._launch(await asyncio.to_thread(from_order, self.session, order), detach)

    async def next_round(self, run: Run, *, detach: bool = False) -> Run:
        """Reads a review's files or git change again, and holds the next round with its bench."""
        from council.clients.api.next_round import order_after

        order = await asyncio.to_thread(order_after, view := await run.view())
        return await self.start(order, detach=detach, earlier_routes=view.state.routes_so_far)

    async def attach(self, run: str) -> Run:
        """By id, unique prefix, or `last`."""

        def read() -> Run:
            with self.session.store.read() as reader:
                run_id = find_kept_run(reader, run)
                events = reader.events_after(run_id, 0)
            if not any(isinstance(event, RunStarted) for _, event in events):
                raise lost_start(run_id)
            return Run(self.session, events)

        return await asyncio.to_thread(read)

    async def runs(
        self,
        limit: int | None = 20,
        *,
        search: str | None = None,
        status: RunStatus | None = None,
        tag: str | None = None,
        tag_part: str | None = None,
    ) -> list[RunSummary]:
        """Newest first. `search` looks in each run's subject, headings, kind, verdict, tag and id.
        `tag` is a whole tag, and `tag_part` any part of one."""

        def is_paused(request: Request) -> bool:
            return deployment_of(self.session, request).is_paused(request)

        filters = search, status, tag, tag_part
        return await asyncio.to_thread(list_runs, self.session.store, limit, is_paused, *filters)

    async def spend(
        self,
        *,
        since: datetime | None = None,
        group_by: "GroupBy" = "model",
        model: str | None = None,
        failed: bool = False,
    ) -> "SpendReport":
        """`model` is a part of a name. With `failed`, only the calls that gave no answer."""
        from council.projections.spending import spend_report

        store = self.session.store
        return await asyncio.to_thread(spend_report, store, since, group_by, model, failed=failed)

    async def stats(self) -> "Stats":
        """How each model has done, over every run in the ledger."""
        from council.clients.api import offline

        return await asyncio.to_thread(offline.stats, self.session.store)

    async def import_ledger(self, path: str | Path) -> tuple[int, list[str]]:
        """Returns how many runs were new or changed, and why each skipped line was skipped."""
        from council.clients.api import offline

        return await asyncio.to_thread(offline.import_ledger, self.session.store, path)

    async def tally(self, path: str | Path, *, keep: bool = True) -> "Tally":
        """Counts the votes in a tally input. With `keep`, the ledger takes its rows."""
        from council.clients.api import offline

        return await asyncio.to_thread(offline.count, self.session.store, path, keep=keep)

    async def verdict(
        self, tally: str | Path, decisions: Sequence["DecisionEntry"] = ()
    ) -> "Verdict":
        """Merges a tally file and decisions, which are stored and teach the judge weights."""
        from council.clients.api import offline

        return await asyncio.to_thread(offline.judge, self.session.store, tally, decisions)

    async def precedents(self, limit: int = 20, *, search: str | None = None) -> list["Precedent"]:
        """Remembered decisions, newest first or best match first."""
        from council.projections.decide import precedents

        return await asyncio.to_thread(precedents.listed, self.session.store, search, limit)

    async def precedent(self, run: str, *, forget: bool = False) -> "Precedent":
        """The decision that a run left. With `forget`, it is never used again."""
        from council.projections.decide import precedents

        found = await asyncio.to_thread(precedents.find, self.session.store, run)
        if forget:
            await asyncio.to_thread(precedents.forget, self.session.store, found, datetime.now(UTC))
        return found

    async def encrypt_store(self) -> "StoreConverted":
        """With the key that the environment gives. No worker may be running."""
        from council.clients.api.store_keys import encrypt

        return await asyncio.to_thread(encrypt, self.session)

    async def rotate_store_key(self, new_key_file: str | Path) -> "StoreConverted":
        """No worker may be running. Afterwards, open a new `Council` with the new key."""
        from council.clients.api.store_keys import rotate

        return await asyncio.to_thread(rotate, self.session, new_key_file)

    async def verify_store(self) -> "StoreVerified":
        """Reads every text and event, and names those that are damaged or missing."""
        from council.store.verifying import verify

        return await asyncio.to_thread(verify, self.session.store)

    async def restore(self, run: str) -> tuple[Run, int]:
        """Appends a workflow's events from Temporal's history, and says how many were missing."""
        from council.clients.hosting import control

        request = None
        try:
            run = await asyncio.to_thread(self.session.store.look, find_run, run)
            request = (await self.attach(run)).request
        except CouncilError as error:
            if error.code != "NOT_FOUND":
                raise
        restored = await control.restore(self.session, run, request)
        return await self.attach(run), restored

    async def _launch(
        self,
        submission: "Submission",
        detach: bool,
        before_storing: Callable[[], Awaitable[None]] | None = None,
    ) -> Run:
        from council.clients.api.requests import check_same, store_new

        session, request, lock = self.session, submission.request, None
        if is_new := not await asyncio.to_thread(session.store.event, request.run_id, *RUN_START):
            lock = await deployment_of(session, request).admit(request, detach=detach)
            try:
                if before_storing:
                    await before_storing()
                await asyncio.to_thread(store_new, session, submission)
            except Exception:
                if lock:
                    lock.release()
                raise
        run = await self.attach(request.run_id)
        check_same(session, run.request, request)
        if lock or (is_new and not detach):
            run.drive(lock)
        else:
            await run.resume(detach=detach)
        return run
