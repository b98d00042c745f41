"""Remembered decisions: a projection of two kinds of event."""

from datetime import datetime, timedelta
from typing import Any

import orjson
from sqlalchemy import select

from council.projections.text_search import best_matches
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.events import PrecedentForgotten, PrecedentRecorded, kind_of, stamp
from council.schemas.precedents import Precedent
from council.store import tables
from council.store.reader import EVENT_ROWS
from council.store.store import Store

FRESH_FOR = timedelta(days=30)
_AS_CONTEXT = 2


def look_up(
    store: Store, question: str, key: str, now: datetime, *, fresh: bool
) -> tuple[list[Precedent], bool]:
    """The precedents for a question, and whether the one returned may stand as its answer.

    Similarity alone never reuses a decision: a question and its opposite look alike.
    """
    stored = _stored(store)
    same = next((Precedent.model_validate(each) for each in stored if each["key"] == key), None)
    if same and not fresh and now - same.decided_at < FRESH_FOR:
        return [same], True
    others = _similar([each for each in stored if each["key"] != key], question, _AS_CONTEXT, 2)
    return [*filter(None, [same]), *others][:_AS_CONTEXT], False


def listed(store: Store, search: str | None, limit: int) -> list[Precedent]:
    if search:
        return _similar(_stored(store), search, limit, 1)
    return [Precedent.model_validate(each) for each in _stored(store)[:limit]]


def find(store: Store, name: str) -> Precedent:
    """By its run's id, a unique prefix of that, or `last`."""
    stored = _stored(store)
    found = [each for each in stored if each["runId"] == name]
    found = found or (stored[:1] if name == "last" else [])
    found = found or [each for each in stored if name and each["runId"].startswith(name)]
    if len(found) != 1:
        raise CouncilError(
            "NOT_FOUND",
            f"{'More than one' if found else 'No'} precedent is named '{one_line(name, 60)}'.",
            "`council precedents list` shows their ids.",
        )
    return Precedent.model_validate(found[0])


def forget(store: Store, precedent: Precedent, now: datetime) -> None:
    with store.write(precedent.run_id) as writer:
        writer.append(
            [PrecedentForgotten(**stamp(precedent.run_id, now, "precedent", "forgotten"))]
        )


def _similar(
    stored: list[dict[str, Any]], query: str, limit: int, least_words: int
) -> list[Precedent]:
    questions = (each["question"] for each in stored)
    (rows,) = best_matches(questions, [query], limit, least_words=least_words)
    return [Precedent.model_validate(stored[row]) for row in rows]


def _stored(store: Store) -> list[dict[str, Any]]:
    """Newest first, as plain JSON: validating thousands to use two would be most of the time."""
    column = tables.events.c
    forgotten = select(column.run_id).where(column.kind == kind_of(PrecedentForgotten))
    query = EVENT_ROWS.where(
        column.kind == kind_of(PrecedentRecorded), column.run_id.not_in(forgotten)
    )
    with store.read() as reader:
        bodies = reader.bodies(query.order_by(column.seq.desc()))
        return [orjson.loads(body)["precedent"] for _, body in bodies]
