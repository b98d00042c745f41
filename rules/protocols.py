"""Every protocol's pure parts, for the worker to serve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from council.rules.answers import steps as answers
from council.rules.decide import steps as decide
from council.rules.money.budget import Forecast
from council.rules.replies.contract import Contract
from council.rules.review import bench, chair, contracts, debate, judging
from council.rules.steps import Step
from council.rules.stress import steps as stress
from council.schemas.requests import Request


@dataclass(frozen=True)
class Protocol:
    forecast: Callable[[Request], list[Forecast]]
    """The calls that a run is expected to make, in order."""
    contracts: Sequence[Contract[Any]]
    steps: Sequence[Step]


PROTOCOLS = {
    "review": Protocol(
        bench.forecast,
        contracts.CONTRACTS,
        [
            judging.brief_seats,
            judging.brief_judges,
            judging.count,
            debate.brief_raisers,
            debate.brief_disputers,
            debate.recount,
            chair.brief_chair,
            chair.conclude,
        ],
    ),
    "stress-test": Protocol(stress.forecast, stress.CONTRACTS, stress.STEPS),
    "decide": Protocol(decide.forecast, decide.CONTRACTS, decide.STEPS),
    "fanout": Protocol(answers.forecast, answers.CONTRACTS, [answers.brief_seats]),
}
CONTRACTS = {contract.name: contract for p in PROTOCOLS.values() for contract in p.contracts}
STEPS = {step.name: step for protocol in PROTOCOLS.values() for step in protocol.steps}


def forecast(request: Request) -> list[Forecast]:
    return PROTOCOLS[request.spec.protocol].forecast(request)
