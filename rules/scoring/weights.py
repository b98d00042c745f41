"""How much each judge's vote is worth, learnt from people's decisions and never from agreement."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import log
from statistics import fmean

from council.schemas.ledger import Outcome


def learn_weights(outcomes: Iterable[Outcome]) -> dict[str, float]:
    """Each judge's log-odds of being right, with one right and one wrong vote added to smooth it.

    The floor at zero silences a judge that is no better than a coin, and never inverts it.
    """
    right: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for outcome in outcomes:
        for cast in outcome.votes:
            (right if (cast.vote == "agree") == outcome.accepted else wrong)[cast.judge] += 1
    return {
        # Rounded, because the last digit of a logarithm differs between systems.
        judge: round(max(0.0, log((right[judge] + 1) / (wrong[judge] + 1))), 6)
        for judge in sorted(right.keys() | wrong.keys())
    }


def bench_weights(learnt: Mapping[str, float] | None, judges: Iterable[str]) -> dict[str, float]:
    """The weights that one run's judges vote with.

    A judge with no history counts as the average of those with one. If the whole bench would be
    silenced, history tells its judges apart no better than none, so all count equally.
    """
    learnt = learnt or {}
    newcomer = (fmean(learnt.values()) if learnt else 0.0) or 1.0
    weights = {judge: learnt.get(judge, newcomer) for judge in judges}
    return weights if any(weights.values()) else dict.fromkeys(weights, 1.0)
