"""The runs of the soak, the people who see them through, and the provider that serves them."""

import asyncio
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks.chaos_people import answer_twice, persist, retry_twice
from benchmarks.chaos_provider import ADVICE, ASKED, Case, Provider, case_number, plan_of, reply_to
from council import Decide, Fanout, File, NewChat, Options, Review, StressTest
from council.clients.scripted.server import Answer
from council.projections.folder import Folder
from tests.support import panel
from tests.support.branch import checks, module
from tests.support.repository import reading, shop

_TURNS = 2
_PAIR, _TRIO = ["p/ada", "p/bob"], ["p/ada", "p/bob", "p/cyd"]
_BENCH = {"models": _PAIR, "chair": "p/chief"}
_BACKSTOP_SECONDS, _BACKSTOP_OF_A_HANG = 60, 4


@dataclass(frozen=True)
class Kind:
    share: int
    """How many of it 250 runs hold."""
    fewest_calls: int
    make: Callable
    """Its order, from a file that names the case."""
    shows: Callable | None = None
    """Whether its last run's state bears the mark of its kind, where the audit does not look."""
    runs: int = 1


def _review(plan, **more):
    return Review(files=[plan], **_BENCH | more)


def _split(plan):
    files = [File(name=f"{n}.py", text=f"# {plan.text[-24:]}{module(n)}") for n in "ab"]
    return Review(files=files, prompt=plan.text, split=True, part_size=2, **_BENCH)


def _fanout(plan, models=_PAIR):
    return Fanout(prompt="Is it safe?", context=[plan], models=models)


KINDS = {
    "review": Kind(10, 5, _review),
    "debate": Kind(
        2,
        7,
        lambda plan: _review(plan, debate=True, models=_TRIO),
        lambda s: s.legs_of("debate-revote"),
    ),
    "gate": Kind(2, 5, _review),
    # With every model seated, the ledger has none to stand in for the chair.
    "retry": Kind(1, 7, lambda plan: _review(plan, models=_TRIO), runs=3),
    "rounds": Kind(2, 5, _review, lambda state: state.request.spec.round, runs=2),
    "split": Kind(2, 9, _split, lambda state: len(state.request.spec.parts) > 1),
    "review with tools": Kind(2, 7, _review, lambda s: any(x.uses for x in s.legs.values())),
    "fanout with tools": Kind(4, 4, _fanout, lambda s: all(x.uses for x in s.legs.values())),
    "stress test": Kind(
        2, 7, lambda plan: StressTest(source=plan, advice=ADVICE, force=True, **_BENCH)
    ),
    "decide": Kind(3, 3, lambda plan: Decide(context=[plan], **ASKED, **_BENCH)),
    "deep decide": Kind(2, 3, lambda plan: Decide(context=[plan], deep=True, **ASKED, **_BENCH)),
    "chat": Kind(
        14,
        _TURNS,
        lambda plan: NewChat(context=[plan], models=["p/ada"]),
        lambda state: sum(attempt.answered for attempt in state.attempts) >= _TURNS,
    ),
    "fanout": Kind(120, 2, _fanout),
    "fanout of one": Kind(80, 1, lambda plan: _fanout(plan, ["p/ada"])),
}


def deal(rng, runs):
    """Names of kinds that make so many runs: each once if there is room, then by their shares."""
    rest = [name for name, kind in KINDS.items() for _ in range(kind.share - 1)]
    dealt, deck = [], list(KINDS)
    while runs:
        deck = deck or rng.sample(rest, len(rest))
        if KINDS[name := deck.pop()].runs <= runs:
            dealt.append(name)
            runs -= KINDS[name].runs
    return rng.sample(dealt, len(dealt))


def make_repository(path):
    shutil.rmtree(path, ignore_errors=True)
    shop(path, **{"long.txt": module("row", 5)})


def case_of(name, number, repository):
    kind = KINDS[name]
    order = kind.make(plan_of(number))
    options = Options(backstop_seconds=_BACKSTOP_SECONDS, require_approval=name == "gate")
    repo = repository if name.endswith("with tools") else False
    order = replace(order, options=options, repo=repo, write_folder=False)
    return Case(order, kind.fewest_calls, is_retried=name == "retry")


def next_round(order, run_id):
    (plan,) = order.files
    mended = File(name=plan.name, text=plan.text.replace("never expire", "expire daily"))
    return replace(order, files=[mended], since=run_id, run_id=f"{run_id}-2")


def impatient(case):
    """For one that will meet a hang. In the others, a loaded machine might be taken for one."""
    options = case.order.options.model_copy(update={"backstop_seconds": _BACKSTOP_OF_A_HANG})
    return replace(case, order=replace(case.order, options=options))


class PieceProvider(Provider):
    """Of one piece, whose cases are numbered from `first`."""

    def __init__(self, rng, cases, faults_of_each_kind, first):
        super().__init__(rng, cases, faults_of_each_kind)
        self.numbers = range(first, first + len(cases))

    def case_of(self, request):
        return case_number(request) - self.numbers.start

    def answer(self, call, seconds):
        is_recheck = panel.stage_of(call.request) == "recheck"
        reply = reading(then=checks if is_recheck else reply_to)(call.request)
        # One wait and then the whole reply, which costs both ends less than a trickle.
        answer = Answer(reply) if isinstance(reply, str) else reply
        return replace(answer, first_token_delay=seconds / 5)


class Switchboard:
    """Pieces overlap, and each has an account of its own."""

    break_off = staticmethod(Provider.break_off)

    def __init__(self):
        self.providers, self.calls, self.strays = [], [], 0

    def __call__(self, request):
        number = case_number(request)
        for provider in tuple(self.providers):
            if number in provider.numbers:
                answer = provider(request)
                self.calls.append(provider.calls[-1])
                return answer
        self.strays += 1
        return panel.refusal(400, "That run has ended.")


class Sitter:
    """Sees one case through. It waits on Temporal, as polling would take the workers' CPU."""

    def __init__(self, client, people, path):
        self.family, self._folders = [], {}
        self._client, self._people, self._path = client, people, path

    async def sit(self, name, case, run_id):
        if name == "chat":
            return await self._chat(case.order)
        run = await self._start(replace(case.order, run_id=run_id))
        if case.is_gated:
            await answer_twice(self._people, run)
        await self._follow(run)
        if case.is_retried:
            for retry in await retry_twice(self._people, run):
                await self._follow(retry)
        if name == "rounds":
            await self._follow(await self._start(next_round(case.order, run.id)))

    async def write_folders(self):
        for run in self.family:
            await self._write(run)

    async def _start(self, order):
        return await persist(self._client.start, order)

    async def _follow(self, run):
        """A run of several stages has its folder written on the way, too."""
        self.family.append(run)
        if run.request.chair:
            await asyncio.sleep(2)
            await persist(self._write, run)
        await persist(self._until_its_end, run)

    async def _until_its_end(self, run):
        sessions = [council.session for council in (self._client, *self._people)]
        while True:
            drives = [each.drives.pop(run.id) for each in sessions if run.id in each.drives]
            await asyncio.gather(*drives)
            if run.is_at_rest and (await run.view()).state.end:
                return
            run.drive()

    async def _write(self, run):
        folder = self._folders.setdefault(run.id, Folder(self._path / run.id))
        if (view := await run.view()).state.routes:
            await asyncio.to_thread(folder.write, view)

    async def _chat(self, order):
        async def turn(number):
            await chat.log.refresh()
            if chat.log.count < number:
                await chat.send(f"What of point {number}?")
            while chat.log.is_busy:
                chat.resume()
                await self._client.session.drives.pop(chat.id)
                await chat.log.refresh()

        chat = await persist(self._client.chat, order)
        self.family.append(run := await persist(self._client.attach, chat.id))
        for number in range(1, _TURNS + 1):
            await persist(turn, number)
            if number < _TURNS:
                await persist(self._write, run)
