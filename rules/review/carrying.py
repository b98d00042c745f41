"""Carries a round's findings, votes and decisions over into the next."""

from collections.abc import Callable, Mapping

from council.rules.places.place import lacks_its_quote
from council.rules.review.following import Follower
from council.rules.scoring.standing import demanded, grouped
from council.rules.scoring.votes import is_fixed, is_withdrawn
from council.rules.text.printable import one_line
from council.schemas.rounds import Carried
from council.schemas.tally import Adjudication, Earlier, RaisedFinding
from council.schemas.verdict import DecisionEntry, Verdict, VerdictFinding

_NOTE_CHARS = 600
_DECISIONS = {
    "accepted": "accepted it",
    "denied": "DISMISSED it",
    "modified": "accepted it in part",
    "deferred": "put it off",
}


def carry(
    verdict: Verdict,
    subjects: Mapping[str, str],
    follower: Follower,
    scrub: Callable[[str], str],
    *,
    is_unchanged: bool,
) -> Carried:
    """A finding is reported as fixed once, and a withdrawn one is not carried at all."""
    facts, urgent = verdict.run, demanded(verdict)
    number = facts.round.number if facts and facts.round else 1
    ids = {f.id: f.id if f.earlier else f"R{number}{f.id}" for f in verdict.findings}
    carried = Carried(findings=[], votes=[], decisions={}, deciders={}, accounts={})
    for group in grouped(verdict):
        kept = [
            f for f in group.members if not is_withdrawn(f) and (is_unchanged or not is_fixed(f))
        ]
        kept.sort(key=lambda f: f.earlier.round if f.earlier else number)  # the oldest leads
        is_urgent = any(finding.id in urgent and finding.decision != "denied" for finding in kept)
        for finding in kept:
            name, (place, fix, has_changed) = ids[finding.id], follower.follow(finding)
            lapses = has_changed and finding.decision == "denied"
            earlier = finding.earlier or Earlier(
                run_id=verdict.run_id,
                round=number,
                fingerprint=finding.fingerprint or "",
                subject=subjects[finding.id],
                never_found=True,
            )
            history = {
                "must_fix": is_urgent or finding.id in urgent,
                "changed_in": number + 1 if has_changed else earlier.changed_in,
                "reopened": lapses or (earlier.reopened and not finding.decision),
                "never_found": earlier.never_found and lacks_its_quote(finding),
                "checks": earlier.checks if is_unchanged else [],
            }
            earlier = earlier.model_copy(update=history)
            now = {"id": name, "grounding": place, "fix": fix, "earlier": earlier}
            now["same_as"] = None if finding is kept[0] else ids[kept[0].id]
            fields = {field: getattr(finding, field) for field in RaisedFinding.model_fields}
            carried.findings.append(RaisedFinding.model_validate(fields | now))
            carried.votes.extend(
                Adjudication.model_validate(vars(vote) | {"finding_id": name, "duplicate_of": None})
                for vote in finding.adjudications
            )
            carried.accounts[name] = scrub(_account(finding, earlier, lapses=lapses))
            if finding.decision and not lapses:
                kept_too = finding.model_dump(
                    include={"decision", "applied", "tier_override", "note"}
                )
                carried.decisions[name] = DecisionEntry(id=name, **kept_too)
                carried.deciders.update({name: finding.decided_by} if finding.decided_by else {})
    # The ruling of a run that was aborted at its approval is only a draft.
    chair = facts.chair if facts and not facts.error else None
    if chair:
        named = {ids.get(name) for name in chair.must_fix}
        must_fix = [finding.id for finding in carried.findings if finding.id in named]
        chair = chair.model_copy(update={"must_fix": must_fix, "duplicates": []})
    return carried.model_copy(update={"chair": chair})


def _account(finding: VerdictFinding, earlier: Earlier, *, lapses: bool) -> str:
    said = [f"Raised in round {earlier.round}{', and to be fixed' * earlier.must_fix}."]
    if earlier.reopened:
        said.append("A person dismissed it, but its code has changed since, so it is open again.")
    if not lapses and (decision := _DECISIONS.get(finding.decision or "")):
        said.append(f"A person {decision}{', and says that it is dealt with' * finding.applied}.")
    if finding.note:
        said.append(f"Their note: {one_line(finding.note, _NOTE_CHARS)}")
    return " ".join(said)
