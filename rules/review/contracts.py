"""The replies of a review: findings, ballots, rebuttals, re-votes, rechecks and the ruling."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from council.rules.replies.blocks import Block, partial_block
from council.rules.replies.contract import Contract, ParsedReply
from council.rules.replies.shapes import match_term
from council.rules.text.printable import plural, printable
from council.schemas.asks import Terms
from council.schemas.replies import (
    Adjudication,
    Ballot,
    Check,
    Checks,
    Finding,
    Rebuttal,
    Review,
    Revote,
    Revotes,
    Ruling,
    Work,
)
from council.schemas.scales import SCALES

F = TypeVar("F", bound=Review)
_CLAIM_KEY = re.compile(r"""[{,\n][ \t]*+["']?claim["']?\s*+:""", re.IGNORECASE)
_FINDINGS_KEY = re.compile(r"""findings["']?\s*+:\s*+\[""", re.IGNORECASE)
_VERDICT_FIELD = re.compile(r'"verdict"\s*+:\s*+"([^"]{1,40})"', re.IGNORECASE)
_FINDING_FIELDS = {name for name, spec in Finding.model_fields.items() if spec.is_required()}


class FindingsContract(Contract[F]):
    def complete(self, data: dict[str, Any], prose: str, terms: Terms) -> dict[str, Any]:
        findings = data.get("findings")
        if isinstance(findings, list):
            for position, finding in enumerate(findings, 1):
                if isinstance(finding, dict):
                    finding["id"] = position
        return {"overall": "", **data}

    def check(self, reply: F, terms: Terms) -> list[str]:
        if not reply.findings and not reply.overall:
            return ["overall: must say something when there are no findings"]
        if isinstance(reply, Work) and not (reply.deliverable or reply.prose):
            return ["deliverable: the work itself is missing"]
        return []

    def salvage(self, text: str, terms: Terms, *, cut: bool) -> Block | None:
        """The findings that were finished before the cut. A stub is never completed."""
        block = partial_block(text, ["overall", "findings"]) if cut else None
        if not block or not isinstance(findings := block.data.get("findings"), list):
            return None
        whole = [
            f for f in findings if isinstance(f, dict) and f.keys() >= _FINDING_FIELDS - {"id"}
        ]
        return Block(block.data | {"findings": whole}, block.prose) if whole else None

    def read_repair(self, text: str, terms: Terms, original: str) -> ParsedReply[F]:
        reading = super().read_repair(text, terms, original)
        if reading.value is None:
            return reading
        before, after = self._count(original, terms), len(reading.value.findings)
        if before is None:
            return replace(reading, unverified=True, emptied=not after)
        if before != after:
            error = f"findings: the original has {plural(before, 'finding')}, the repair {after}"
            return ParsedReply(errors=[error], repair_refused=True)
        return reading

    def _count(self, text: str, terms: Terms) -> int | None:
        """How many findings a reply holds, even in broken JSON; None if that cannot be told."""
        block = self._block(text, terms)
        if isinstance(block, Block):
            findings = {key.casefold(): v for key, v in block.data.items()}.get("findings")
            return len(findings) if isinstance(findings, list) else None
        lists = list(_FINDINGS_KEY.finditer(text))
        if not lists:
            return None
        rest = text[lists[-1].end() :]
        return 0 if rest.lstrip().startswith("]") else len(_CLAIM_KEY.findall(rest)) or None


class BallotContract(Contract[Ballot]):
    def check(self, reply: Ballot, terms: Terms) -> list[str]:
        errors = _vote_errors("adjudications", reply.adjudications, terms)
        places = ([place] if isinstance(place, str) else place for place in reply.ranking)
        if Counter(chain.from_iterable(places)) != Counter(terms.get("labels", [])):
            errors.append(f"ranking: must name each of {', '.join(terms['labels'])} exactly once")
        return errors


def _vote_errors(
    path: str, votes: Sequence[Adjudication | Revote | Check], terms: Terms
) -> list[str]:
    if terms["due"] and not votes:
        return [f"{path}: there is no vote on any of the findings that were put to you"]
    cast = Counter(finding for finding, _ in {(vote.id, vote.verdict) for vote in votes})
    return [f"{path}: {finding} has more than one verdict" for finding in cast if cast[finding] > 1]


class RebuttalContract(Contract[Rebuttal]):
    def check(self, reply: Rebuttal, terms: Terms) -> list[str]:
        answered = Counter(response.id for response in reply.responses)
        return [
            f"responses: {response.id} is amended, so it needs its new claim"
            for response in reply.responses
            if response.action == "amend" and not response.claim
        ] + [f"responses: {finding} is answered twice" for finding, n in answered.items() if n > 1]


class RevotesContract(Contract[Revotes]):
    def check(self, reply: Revotes, terms: Terms) -> list[str]:
        return _vote_errors("revotes", reply.revotes, terms)


class ChecksContract(Contract[Checks]):
    def check(self, reply: Checks, terms: Terms) -> list[str]:
        return _vote_errors("checks", reply.checks, terms)


class RulingContract(Contract[Ruling]):
    """The field decides. Without it a closing line does, but never the prose."""

    def complete(self, data: dict[str, Any], prose: str, terms: Terms) -> dict[str, Any]:
        body, verdict = _closing_line(prose, terms)
        closing = {"verdict": verdict} if verdict else {}
        duplicates = list(_duplicates(data.get("duplicates"), terms.get("known", [])))
        synthesis = data.get("synthesis") or body
        return {**closing, **data, "synthesis": synthesis, "duplicates": duplicates}

    def salvage(self, text: str, terms: Terms, *, cut: bool) -> Block | None:
        return Block({}, text) if _closing_line(text, terms)[1] else None

    def read_repair(self, text: str, terms: Terms, original: str) -> ParsedReply[Ruling]:
        """What could be read of the first ruling stands, so a repair cannot flip a verdict."""
        reading = super().read_repair(text, terms, original)
        if reading.value is None:
            return reading
        kept: dict[str, Any] = {}
        stated = [match_term(v, terms["verdicts"]) for v in _VERDICT_FIELD.findall(original)]
        if stated and stated[-1]:
            kept["verdict"] = stated[-1]
        before = self._block(original, terms)
        if isinstance(before, Block) and isinstance(said := before.data.get("synthesis"), str):
            kept["synthesis"] = printable(said).strip() or reading.value.synthesis
        return replace(reading, value=reading.value.model_copy(update=kept))


def _duplicates(given: Any, known: list[str]) -> Iterator[dict[str, str]]:
    """Pairs, or lists of ids. Any other form is dropped, since a merge is not worth a repair."""
    if isinstance(given, dict):
        given = [
            [one, *(rest if isinstance(rest, list) else [rest])] for one, rest in given.items()
        ]
    for item in given if isinstance(given, list) else ():
        named = [item.get("duplicateOf"), item.get("id")] if isinstance(item, dict) else item
        if isinstance(named, list):
            ids = list(dict.fromkeys(filter(None, (match_term(name, known) for name in named))))
            yield from ({"id": other, "duplicateOf": ids[0]} for other in ids[1:])


def _closing_line(text: str, terms: Terms) -> tuple[str, str | None]:
    body, _, line = text.rstrip().rpartition("\n")
    keyword, _, value = line.partition(":")
    for scale in SCALES.values():
        verdict = match_term(value, terms["verdicts"])
        if verdict in scale.values and match_term(keyword, [scale.keyword]):
            return body.strip(), verdict
    return text, None


REVIEW = FindingsContract("review", Review)
WORK = FindingsContract("work", Work)
BALLOT = BallotContract("ballot", Ballot)
REBUTTAL = RebuttalContract("rebuttal", Rebuttal)
REVOTES = RevotesContract("revotes", Revotes)
CHECKS = ChecksContract("checks", Checks)
RULING = RulingContract("ruling", Ruling)
CONTRACTS: list[Contract[Any]] = [REVIEW, WORK, BALLOT, REBUTTAL, REVOTES, CHECKS, RULING]
