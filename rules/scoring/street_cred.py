"""Each seat's mean place in the judges' rankings."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean

from council.schemas.legs import Seat
from council.schemas.tally import Meta, Ranking, StreetCred


def mean(values: Iterable[float | None]) -> float | None:
    """Of the values that are known."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def twin_seats(aliases: Sequence[str], seats: Sequence[Seat] | None) -> list[str | None]:
    """For each alias in turn, its seat id where that differs from the alias."""
    waiting: dict[str, deque[str]] = defaultdict(deque)
    for seat in seats or ():
        if seat.id != seat.alias:
            waiting[seat.alias].append(seat.id)
    return [waiting[alias].popleft() if waiting[alias] else None for alias in aliases]


def street_cred(meta: Meta, rankings: Sequence[Ranking]) -> list[StreetCred]:
    ballots = [_Ballot(ranking) for ranking in rankings]
    seats = twin_seats(meta.models, meta.seats)
    return [_cred(alias, seat, ballots) for alias, seat in zip(meta.models, seats, strict=True)]


class _Ballot:
    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self.places: dict[str, float] = {}
        self.size = 0
        slot_seats = (ranking.order_seats or [])[: len(ranking.order)]
        for slot, named in zip_longest(ranking.order, slot_seats):
            aliases = slot if isinstance(slot, list) else [slot]
            seats = named if isinstance(named, list) else [named]
            for alias, seat in zip_longest(aliases, seats[: len(aliases)]):
                self.places[seat or alias] = self.size + (len(aliases) + 1) / 2
            self.size += len(aliases)

    def is_own(self, alias: str, seat: str | None) -> bool:
        if seat and self.ranking.seat:
            return self.ranking.seat == seat
        return self.ranking.judge == alias


def _cred(alias: str, seat: str | None, ballots: Sequence[_Ballot]) -> StreetCred:
    given = [
        (ballot, place)
        for ballot in ballots
        if (place := ballot.places.get(seat or alias) or ballot.places.get(alias))
    ]
    peers = [(ballot, place) for ballot, place in given if not ballot.is_own(alias, seat)]
    by_judge = defaultdict(list)  # in a split review, a judge ranks once for each part
    for ballot, place in given:
        by_judge[ballot.ranking.seat or ballot.ranking.judge].append(place)
    return StreetCred(
        model=alias,
        seat=seat,
        with_self=mean(place for _, place in given),
        peers_only=mean(place for _, place in peers),
        # A ranking of one review compares nothing.
        normalised_rank=mean((place - 1) / (b.size - 1) for b, place in peers if b.size > 1),
        per_judge_rank={judge: fmean(places) for judge, places in by_judge.items() if judge},
    )
