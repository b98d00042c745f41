"""The councils of the chaos benchmark, and the provider that serves, fails and counts them."""

import re
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

from council import Decide, Fanout, File, Options, Review, StressTest
from council.clients.orders import Order
from council.clients.scripted.server import Answer, Raw, Request
from tests.support import panel

MODELS = ["ada", "bob", "cyd", "chief"]
_STREAM = {"content-type": "text/event-stream"}
_SOME_TEXT = b'data: {"choices": [{"index": 0, "delta": {"content": "Half a"}}]}\n\n'
FAULTS = {
    "429": panel.refusal(429, "Slow down.", {"retry-after": "1"}),
    "5xx": panel.refusal(503, "Overloaded."),
    "cut stream": Raw(200, _SOME_TEXT, _STREAM, abort=True),
    "hang": Raw(200, b"", _STREAM, hang=True),
}


@dataclass(frozen=True)
class Case:
    order: Order
    fewest_calls: int
    is_retried: bool
    """Its chair is refused once, and two people then retry it."""

    @property
    def is_gated(self):
        return self.order.options.require_approval


_SEATS = ["p/ada", "p/bob", "p/cyd"]
_BENCH = {"models": _SEATS, "chair": "p/chief"}
ADVICE = File(name="advice.md", text="Ship the cache as planned.")
ASKED = {"question": "Should we ship the cache?", "fresh": True}
COUNCILS = {
    "review": (7, lambda plan: Review(files=[plan], **_BENCH)),
    "debate": (7, lambda plan: Review(files=[plan], debate=True, **_BENCH)),
    "stress test": (7, lambda plan: StressTest(source=plan, advice=ADVICE, force=True, **_BENCH)),
    "decide": (3, lambda plan: Decide(context=[plan], **ASKED, **_BENCH)),
    "deep decide": (3, lambda plan: Decide(context=[plan], deep=True, **ASKED, **_BENCH)),
    "fanout": (3, lambda plan: Fanout(prompt="Is it safe?", context=[plan], models=_SEATS)),
}
"""The fewest calls of each, and its order."""


def plan_of(number):
    return File(name="plan.md", text=f"{panel.PLAN}\nCase number {number}.\n")


def council_case(name, number, *, is_retried=False, **options):
    calls, make = COUNCILS[name]
    order = replace(make(plan_of(number)), options=Options(**options), write_folder=False)
    return Case(order, calls, is_retried)


def cases(rng, councils, backstop, each):
    """The protocols in equal shares. Of the reviews, `each` are retried and `each` have a gate."""
    dealt = rng.sample(list(islice(cycle(COUNCILS), councils)), councils)
    reviews = [number for number, name in enumerate(dealt) if name in ("review", "debate")]
    retried, gated = reviews[::2][:each], reviews[1::2][:each]
    return [
        council_case(
            name, n, is_retried=n in retried, backstop_seconds=backstop, require_approval=n in gated
        )
        for n, name in enumerate(dealt)
    ]


@dataclass
class Call:
    serial: int
    """An answer reports it as its count of output tokens, which ties a receipt to its call."""
    case: int
    request: Request
    fault: str | None
    in_flight: int
    at: float = field(default_factory=time.time)

    @property
    def cost(self):
        return self.serial / 1e6

    @property
    def worker(self):
        return self.request.headers["authorization"].removeprefix("Bearer ")

    @property
    def is_open(self):
        return self.fault in (None, "hang") and not (
            self.request.finished or self.request.disconnected
        )


class Provider:
    def __init__(self, rng, cases, faults_of_each_kind):
        """A council meets at most one of the provider's faults, so each should end complete."""
        fewest_calls = [case.fewest_calls for case in cases]
        self._to_refuse = {number for number, case in enumerate(cases) if case.is_retried}
        kinds = list(FAULTS) * faults_of_each_kind
        victims = zip(rng.sample(range(len(fewest_calls)), len(kinds)), kinds, strict=True)
        self.planned = {(case, rng.randrange(fewest_calls[case])): kind for case, kind in victims}
        self.calls, self.injected = [], Counter()
        self._seconds = [rng.uniform(0.2, 1.5) for _ in range(101)]
        self._seen, self._open = Counter(), []

    def __call__(self, request):
        case = self.case_of(request)
        fault = self.planned.get((case, self._seen[case]))
        self._seen[case] += 1
        if not fault and case in self._to_refuse and panel.stage_of(request) == "chair":
            self._to_refuse.remove(case)
            fault = "refusal"
        self._open = [call for call in self._open if call.is_open]
        call = Call(len(self.calls) + 1, case, request, fault, len(self._open) + 1)
        self.calls.append(call)
        self._open.append(call)
        if fault == "refusal":
            return panel.refusal(402, "Insufficient credits.")
        if fault:
            self.injected[fault] += 1
            return FAULTS[fault]
        answer = self.answer(call, self._seconds[call.serial % len(self._seconds)])
        return replace(answer, output_tokens=call.serial, cost=call.cost)

    def case_of(self, request):
        return case_number(request)

    def answer(self, call, seconds):
        return Answer(reply_to(call.request), duration=seconds)

    @staticmethod
    def break_off(calls):
        for call in calls:
            if call.is_open:
                call.fault = "cut stream"


def case_number(request):
    return int(re.search(r"Case number (\d+)\.", request.prompt)[1])


def reply_to(request):
    if panel.stage_of(request) == "judge":  # a dispute, so that a debate has something to do
        return panel.ballot(request, lambda claim: "dispute" if "Point 1" in claim else "agree")
    return panel.usual(request)
