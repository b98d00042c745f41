"""Holds a job's council: the next round, or a retry where the same commit's run lost something."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from council.clients.api.council import Council
from council.clients.api.milestones import Milestones
from council.clients.api.run import Run
from council.clients.github.commands import Command, commands
from council.clients.github.memory import Forgotten, Memory
from council.clients.github.outcome import GateOutcome
from council.clients.github.rest import Rest, Undelivered
from council.clients.github.runner import Runner
from council.clients.github.summary_comment import SummaryComment
from council.clients.github.threads import Threads, key_of
from council.clients.orders import Review
from council.clients.orders.review import branch_key
from council.clients.orders.rounds import first_round
from council.projections.review.earlier import last_review, runs_of_branch
from council.projections.review.view import ReviewView
from council.projections.state import INCOMPLETE
from council.projections.views import open_view
from council.rules.losses.leg_losses import INHERITED
from council.schemas.errors import CouncilError
from council.schemas.events import AttemptTerminal
from council.schemas.verdict import DecisionEntry
from council.store.store import MissingText, Store


@dataclass
class PullRequestRound:
    rest: Rest
    runner: Runner
    outcome: GateOutcome
    name: str
    _memory: Memory | None = None
    _is_stale: bool = False
    """An older commit's job was run again. What it finds must not replace the later state."""
    _commands: list[Command] = field(default_factory=list)
    _saving: Lock = field(default_factory=Lock)
    """A cancelled job saves while an earlier save may still be under way in its thread."""

    async def hold(self, order: Review, asked: str, folder: Path | None) -> None:
        """`asked` is a hash of the settings. With no `folder`, nothing is remembered."""
        async with Council(notify=self.runner.log) as council:
            if folder:
                self._memory = Memory(
                    folder, council.session.settings, branch_key(order.branch) or ""
                )
            try:
                await self._follow(council, await self._begin(council, order, asked))
            finally:
                failures = self._save(council.session.store)  # first: a runner does not wait long
                if await council.session.stop_drives():  # which stores their last receipts
                    failures = self._save(council.session.store)
                self.outcome.undelivered += failures

    async def _begin(self, council: Council, order: Review, asked: str) -> Run:
        if not (memory := self._memory):
            return await council.start(order)
        store, branch, notes = council.session.store, branch_key(order.branch) or "", []
        try:
            await asyncio.to_thread(memory.restore, store)
        except Forgotten as why:
            notes.append(first_round(str(why)))
        with self._reading("The head"):
            self._is_stale = not self.rest.is_at_head()
        self.outcome.lacks_replies = True
        with self._reading("The replies"):
            threads = Threads(self.rest, self.name)
            summary = SummaryComment(self.rest, self.name)
            self._commands = commands(self.rest, threads, summary, memory.state.obeyed)
            self.outcome.lacks_replies = False
        head = self.rest.job.pull.head.sha
        latest, earlier = next(runs_of_branch(store, branch), None), last_review(store, branch)
        is_rerun = (memory.state.head, memory.state.settings) == (head, asked)
        # A store that outlives its job may hold a later run, of another commit.
        is_rerun &= bool(latest and {latest.run_id, *latest.ancestors} & {*memory.state.events})
        if self._is_stale:  # apart, so that no round goes on from it in such a store
            order = replace(order, branch=f"{order.branch} {head} {asked}")
            if own := next(runs_of_branch(store, apart := branch_key(order.branch) or ""), None):
                latest, earlier, is_rerun = own, last_review(store, apart) or earlier, True
        state = open_view(store, latest.run_id).state if latest and is_rerun else None
        lost = {loss.channel for loss in state.losses if loss.kind == "degrade"} if state else set()
        if state and (not state.end or state.end.error or lost - {INHERITED}):
            run = await council.attach(state.request.run_id)
            if not state.end:  # on a runner that keeps its store
                await run.resume()
                return run
            if state.status != "refused":
                self._obey(store, run.id)
                limits = {"max_cost": order.options.max_cost or state.request.options.max_cost}
                limits["timeout_seconds"] = order.options.timeout_seconds
                options = state.request.options.model_copy(update=limits)
                with suppress(MissingText):  # of what it read, which this job can read again
                    return await council.retry(run, options=options, out_dir=order.out_dir)
        started = None
        if earlier:
            waiting, obeyed = list(self._commands), memory.state.obeyed
            try:
                self._obey(store, earlier.request.run_id)
                is_full = bool(lost & {INHERITED, INCOMPLETE.channel})
                since = earlier.request.run_id
                started = await self._next(council, replace(order, since=since, full=is_full))
            except MissingText:
                notes = [first_round("the store has lost part of the earlier run")]
                self._commands = waiting  # they are for the findings that are raised afresh
                memory.note(obeyed=obeyed)
        notes = notes or [first_round("no earlier run has findings")]
        started = started or await council.start(replace(order, notes=[*order.notes, *notes]))
        memory.note(head=head, settings=asked)
        return started

    async def _next(self, council: Council, order: Review) -> Run:
        try:
            return await council.start(order)
        except CouncilError as error:
            if not (self._is_stale and error.code == "BAD_ARGS"):
                raise
        return await council.start(replace(order, full=True))  # it lacks most of the later files

    async def _follow(self, council: Council, run: Run) -> None:
        outcome, store = self.outcome, council.session.store
        try:
            milestones = Milestones(run.request)
            async for event in run.events():
                for line in milestones.lines(event):
                    self.runner.log(line)
                # A job that is killed outright keeps what it had paid for by its last save.
                if (
                    isinstance(event, AttemptTerminal)
                    and self._memory
                    and self._memory.lacks(event)
                ):
                    await asyncio.to_thread(self._save, store)
            outcome.run = await run.result()
            if self._obey(store, run.id):  # replies to findings that were raised afresh
                await run.rebuild()
                outcome.run = await run.status()
        finally:
            with suppress(CouncilError):  # a run that was cut short still has a folder and a cost
                outcome.run = outcome.run or await run.status()
        if run.folder_error:
            outcome.undelivered.append(run.folder_error.message)
        if outcome.run and outcome.run.error:
            outcome.error = CouncilError.of(outcome.run.error)
        try:
            outcome.report = await run.verdict()
        except CouncilError:
            if not outcome.error:
                raise
        if self._memory and outcome.report:
            fixed = [key_of(f) for f in outcome.report.findings if f.progress == "fixed"]
            outcome.fixed = sorted({*self._memory.state.fixed, *fixed})
            self._memory.note(fixed=outcome.fixed)
            self._give_up(self._memory)

    def _give_up(self, memory: Memory) -> None:
        """On the commands in the conversation that name no finding."""
        for command in (command for command in self._commands if command.trouble):
            self._warn(command, str(command.trouble))
            memory.note(obeyed=[*memory.state.obeyed, command.comment])

    def _warn(self, command: Command, trouble: str) -> None:
        said = f"The /council command of {command.by} {trouble}"
        self.runner.annotate("warning", said, title=self.name)

    def _obey(self, store: Store, run_id: str) -> bool:
        """Each command once, so that a denial that has lapsed with its code is not made again."""
        before = len(self._commands)
        for command in list(self._commands):
            view = open_view(store, run_id)
            if not (isinstance(view, ReviewView) and view.is_tallied and view.state.end):
                break
            if not (ids := command.findings_in(view.verdict)):
                continue
            denials = [DecisionEntry(id=name, decision="denied", note=command.note) for name in ids]
            made, undone = (denials, []) if command.denies else ([], ids)
            view.triage(store, made, datetime.now(UTC), undone, by=command.by)
            self.runner.log(f"{command.by} {'denies' if made else 'reopens'} {'+'.join(ids)}.")
            if command.unknown:
                said = f"also names {', '.join(command.unknown)}, which the summary did not show."
                self._warn(command, said)
            self._commands.remove(command)
            if self._memory:
                self._memory.note(obeyed=[*self._memory.state.obeyed, command.comment])
        return len(self._commands) < before

    def _save(self, store: Store) -> list[str]:
        """Returns what failed. Each save is whole, so only the last one's failure counts."""
        try:
            if self._memory and not self._is_stale:
                with self._saving:
                    self._memory.save(store)
        except (OSError, CouncilError) as error:
            return [f"The state could not be kept: {getattr(error, 'strerror', error)}."]
        return []

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Undelivered as error:
            self.outcome.undelivered.append(f"{what} could not be read. {error}")
        except (ValueError, LookupError, TypeError):
            self.outcome.undelivered.append(f"{what} could not be read. It was not GitHub.")
