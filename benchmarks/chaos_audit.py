"""The store's account of a chaos run, checked against the provider's."""

from collections import Counter
from itertools import accumulate
from math import fsum, isclose
from operator import itemgetter

_SLACK_SECONDS = 2  # between a worker's look at the receipts and its call's arrival


async def audit(council, cases, families, provider, fleet, path):
    """`council` is a client that saw none of it happen. Returns figures, and what was broken."""
    tally, endings, protocols, broken, shown = Counter(), Counter(), Counter(), [], []
    receipted = {}
    for number, (case, family) in enumerate(zip(cases, families, strict=True)):
        if not family:
            broken.append(f"Case {number} never started.")
            continue
        protocols[family[0].request.spec.protocol] += 1
        receipts, unknown, faults = {}, 0, []
        stored_at = _times_of_storing(council.session.store, family)
        for member in family:
            run = await council.attach(member.id)
            state, document = (await run.view()).state, await run.status()
            endings[state.status] += 1
            shown.append(document.usage.amount)
            unknown += document.usage.unknown_calls
            receipts |= {
                a.usage.tokens.output: stored_at[run.id, a.end.id]
                for a in state.attempts
                if a.answered and not a.end.reused_from
            }
            faults += _check_ending(case, state)
            await run.rebuild(path / "rebuilt" / run.id)
            live, rebuilt = (_files(path / kind / run.id) for kind in ("live", "rebuilt"))
            tally["documents"] += len(rebuilt)
            if differing := sorted({name for name, _ in live.items() ^ rebuilt.items()}):
                faults.append(f"{differing} differ from their rebuild")
        tally["retried twice at once"] += len(family) == 3
        tally["gates answered twice at once"] += len(state.answers)
        receipted |= receipts
        calls = [call for call in provider.calls if call.case == number]
        counts, wrong = check_calls(calls, receipts, unknown, fleet.killed, fleet.frozen)
        tally.update(counts)
        broken += [f"Run {family[0].id}: {fault}." for fault in faults + wrong]
    finished = [call for call in provider.calls if call.request.finished and not call.fault]
    billed = fsum(call.cost for call in finished)
    taken = fsum(call.cost for call in finished if call.serial not in receipted)
    # A stream can be whole before the provider has sent the end of its response.
    early = fsum(c.cost for c in provider.calls if c.serial in receipted and not c.request.finished)
    if not isclose(fsum(shown) + taken, billed + early, abs_tol=1e-8):
        broken.append("The spend shown and the replies taken by kills do not add up to the bill.")
    figures = {
        "protocols": dict(protocols),
        "endings": dict(endings),
        "calls": len(provider.calls),
        "most in flight": max((call.in_flight for call in provider.calls), default=0),
        **tally,
        "dollars billed for finished replies": round(billed + early, 6),
        "dollars shown": round(fsum(shown), 6),
        "dollars taken by kills": round(taken, 6),
    }
    return figures, broken


def _times_of_storing(store, family):
    """An event is stamped before its write, which can wait. It was stored no sooner than any that
    stands before it in the store."""
    with store.read() as reader:
        rows = [row for run in family for row in reader.events_after(run.id, 0)]
    events = [event for _, event in sorted(rows, key=itemgetter(0))]
    times = accumulate((event.ts.timestamp() for event in events), max)
    return {(event.run_id, event.id): at for event, at in zip(events, times, strict=True)}


def _check_ending(case, state):
    lost = [loss.channel for loss in state.losses if loss.kind == "degrade"]
    due = ["chair-failed"] if case.is_retried and not state.request.ancestors else []
    answers = [event.approval.answer for event in state.answers]
    if (state.status, lost) != ("degraded" if due else "complete", due):
        yield f"it is {state.status}: {[(loss.what, loss.why) for loss in state.losses]}"
    if answers != ["request-changes", "approve"] * case.is_gated:
        yield f"its gate took {answers}"


def check_calls(calls, receipted, unknown, killed, frozen):
    """One family's calls as the provider saw them. `receipted` has the time of each receipt, by
    its call's serial."""
    answered, repeated, overtaken = {}, 0, 0
    for call in calls:
        asked = call.request.model, call.request.prompt
        if first := answered.get(asked):
            # A worker that stands still looks dead, and stores its reply only when it wakes.
            stood_still = (
                any(
                    first.at - _SLACK_SECONDS < until and since < call.at < until + _SLACK_SECONDS
                    for since, until in frozen.get(first.worker, ())
                )
                and receipted[first.serial] > call.at - _SLACK_SECONDS
            )
            overtaken += stood_still
            repeated += not stood_still
        elif call.serial in receipted:
            answered[asked] = call
    lost = [call for call in calls if not call.fault and call.serial not in receipted]
    taken = sum(call.request.finished for call in lost)
    billable = len(lost) + sum(call.fault in ("cut stream", "hang") for call in calls)
    faults = []
    if repeated:
        faults.append(f"{repeated} calls that had a receipt were repeated")
    if by_living := sum(call.worker not in {*killed, *frozen} for call in lost):
        faults.append(f"{by_living} calls were lost by a worker that was not killed or suspended")
    if unknown < billable:
        faults.append(f"{billable} calls have no known cost, and only {unknown} are shown so")
    counts = {
        "receipts": len(receipted),
        "repeated after a receipt": repeated,
        "made again while its worker was suspended": overtaken,
        "cut off by a kill": len(lost) - taken,
        "finished, but taken by a kill before the receipt": taken,
        "shown as of unknown cost": unknown,
    }
    return counts, faults


def _files(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*")}
