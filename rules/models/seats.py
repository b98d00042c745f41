"""Seats a bench, and refuses one that cannot work."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

from council.rules.models.settings import CHAIR_WORD
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.legs import Seat
from council.schemas.limits import MAX_SEATS
from council.schemas.requests import Options

_MODEL_NAME = re.compile(r"[^\s#,\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")


def slug(name: str) -> str:
    """Safe as part of a file name, on every system."""
    return re.sub(r"[^\w.]+", "-", name).strip("-.").encode()[:120].decode(errors="ignore")


def check_model_name(name: str) -> str:
    if not _MODEL_NAME.fullmatch(name):
        raise CouncilError(
            "BAD_ARGS",
            f"'{one_line(name, 80)}' is not a model name.",
            "Write each model as vendor/model, with commas between them.",
        )
    return name


def seat_models(models: Sequence[str]) -> list[Seat]:
    """A repeated model gives twins, `m#1` and `m#2`."""
    if len(models) > MAX_SEATS:
        raise CouncilError(
            "BAD_ARGS",
            f"The bench has {len(models)} seats, and the limit is {MAX_SEATS}.",
            "Name fewer models.",
        )
    count, seen = Counter(map(check_model_name, models)), Counter[str]()
    seats = []
    for position, model in enumerate(models, 1):
        seen[model] += 1
        seat_id = f"{model}#{seen[model]}" if count[model] > 1 else model
        seats.append(Seat(id=seat_id, alias=model, position=position))
    return seats


def bench_model(seat: str) -> str:
    """The model that a seat is named for, which is not always the one that answered."""
    return seat.partition("#")[0]


def deal_models(lenses: Mapping[str, str], models: Sequence[str]) -> list[Seat]:
    """One seat for each lens, given by seat id and name. The models take them in turn."""
    if not models:
        raise CouncilError("BAD_ARGS", "No model is named.", "Name one or more with --models.")
    if len(lenses) > MAX_SEATS:
        message = f"There are {len(lenses)} seats, and the limit is {MAX_SEATS}."
        raise CouncilError("BAD_ARGS", message, "Name fewer.")
    dealt = zip(lenses.items(), cycle(map(check_model_name, models)), strict=False)
    return [
        Seat(id=seat, alias=model, role=f"lens:{seat}", lens=name, position=position)
        for position, ((seat, name), model) in enumerate(dealt, 1)
    ]


def lens_id(name: str) -> str:
    seat = slug(name).lower().replace(".", "-")
    if not seat or len(name) > 80 or seat in ("chair", "auditor"):
        raise CouncilError(
            "BAD_ARGS",
            f"'{one_line(name, 80)}' cannot name a seat.",
            "Give a short name, other than chair or auditor.",
        )
    return seat


def check_bench(seats: Sequence[Seat], chair: str, options: Options) -> None:
    """What holds for every protocol."""
    by_file: dict[str, str] = {}
    for seat in seats:
        if (other := by_file.setdefault(slug(seat.id).casefold(), seat.id)) != seat.id:
            raise CouncilError(
                "BAD_ARGS",
                f"The seats {other} and {seat.id} would share a file name in the run folder.",
                "Seat only one of them, or repeat one name for twins.",
            )
    names = {name for seat in seats for name in (seat.id, seat.alias)}
    for name in options.fallbacks:
        if name not in names:
            raise CouncilError(
                "BAD_ARGS",
                f"--fallback names {one_line(name, 80)}, which has no seat.",
                f"The seats are {', '.join(seat.id for seat in seats)}.",
            )
    for model in filter(None, [chair, options.fallback_chair, *options.fallbacks.values()]):
        check_model_name(model)
    if options.quorum and options.quorum > len(seats):
        raise CouncilError(
            "BAD_ARGS",
            f"--quorum is {options.quorum}, but there are only {len(seats)} seats.",
            "Give a quorum below the number of seats.",
        )


def check_efforts(
    names: Iterable[str], seats: Sequence[Seat], chair: str, options: Options
) -> None:
    known = [*(seat.id for seat in seats), *[CHAIR_WORD] * bool(chair)]
    if unknown := sorted({*names} - {*known, *named_models(seats, chair, options)}):
        message = f"--effort names {one_line(unknown[0], 80)}, which has no seat."
        raise CouncilError("BAD_ARGS", message, f"The seats are {', '.join(known)}.")


def for_another_bench(options: Options) -> Options:
    """Without the stand-ins and the quorum, which only fit the bench that they were given for."""
    return options.model_copy(update={"fallbacks": {}, "fallback_chair": None, "quorum": None})


def named_models(seats: Sequence[Seat], chair: str, options: Options) -> list[str]:
    """Every model that the user named, once."""
    names = [*(s.alias for s in seats), chair, *options.fallbacks.values(), options.fallback_chair]
    return list(dict.fromkeys(filter(None, names)))
