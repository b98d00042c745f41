"""Short ways to write tallies and verdicts."""

from datetime import UTC, datetime, timedelta

from council.rules.scoring.tally import tally
from council.rules.scoring.verdict import build_verdict
from council.schemas.legs import AttemptRow, LegRow
from council.schemas.tally import TallyInput
from council.schemas.usage import Spend
from council.schemas.verdict import DecisionEntry, RunFacts

START = datetime(2030, 1, 2, 3, 4, tzinfo=UTC)


def finding(id, raiser="a", severity="major", **more):
    return {"id": id, "raiser": raiser, "severity": severity, **more}


def vote(id, judge, verdict="agree", **more):
    return {"findingId": id, "judge": judge, "verdict": verdict, **more}


def call(model, role="seat", cost=0.5, **more):
    usage = {"cost": {"amount": cost, "source": "reported"}}
    return {"model": model, "role": role, "status": "complete", "usage": usage, **more}


def counted(findings=(), votes=(), models="abc", meta=None, **more):
    return tally(
        TallyInput.model_validate(
            {
                "meta": {"runId": "r1", "models": list(models), **(meta or {})},
                "findings": list(findings),
                "adjudications": list(votes),
                **more,
            }
        )
    )


def ruled(count, decisions=(), **facts):
    entries = [DecisionEntry.model_validate(entry) for entry in decisions]
    return build_verdict(
        count, entries, RunFacts.model_validate({"status": "complete", **facts}) if facts else None
    )


def at(seconds):
    return None if seconds is None else START + timedelta(seconds=seconds)


def leg(seat, *attempts, stage="stage1", status="complete", **more):
    """Each attempt is (start, end, outcome), in seconds."""
    rows = [AttemptRow(started_at=at(a), ended_at=at(b), outcome=o) for a, b, o in attempts]
    fields = {"model": seat, "usage": Spend(calls=len(rows), amount=0.25), **more}
    return LegRow(
        stage=stage,
        leg=seat,
        seat=seat,
        role="seat",
        status=status,
        started_at=rows[0].started_at,
        ended_at=rows[-1].ended_at,
        attempts=rows,
        **fields,
    )
