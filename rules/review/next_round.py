"""Works out what a later round shows, and what it takes over from the round before."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from council.rules.anonymise import Scrubber, text_of
from council.rules.change.delta import delta_of
from council.rules.change.pieces import Piece, asides_of, pieces_of
from council.rules.losses.leg_losses import inherited, what_was_lost
from council.rules.losses.reading_losses import DAMAGED
from council.rules.review.briefs import Later
from council.rules.review.carrying import carry
from council.rules.review.following import Follower
from council.rules.review.parts import WholeMaterial
from council.rules.text.printable import one_line, plural, some
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import ASIDE, LEFT_OUT, File, Material
from council.schemas.rounds import Carried
from council.schemas.verdict import Coverage, Verdict

_UNDONE = f"{ASIDE}edits that are no longer in the change: taken back, or merged into its base"
_SHORT_ASIDE_CHARS = 2000
_OF_NO_ONE_PART = ("prompt-cut", DAMAGED, "unverified-repair", "store-incomplete")
"""The losses that no row of the coverage shows."""
_MENDED_BY_A_RULING = ("chair-failed", "chair-skipped-cost-ceiling")


@dataclass(frozen=True)
class EarlierRound:
    verdict: Verdict
    material: Material
    coverage: list[Coverage]
    subjects: Mapping[str, str]
    """By finding, what decisions on it are filed under."""
    models: Sequence[str]

    @property
    def number(self) -> int:
        facts = self.verdict.run
        return facts.round.number if facts and facts.round else 1


def next_round(
    earlier: EarlierRound,
    material: Material,
    models: Sequence[str],
    is_excluded: Callable[[str], bool],
    *,
    is_full: bool,
    is_same_branch: bool = True,
) -> tuple[Later, list[Loss]]:
    """`models` are this round's."""
    now = pieces_of(material)
    present, omitted = {piece.path for piece in now}, _omitted_names(material)

    def is_left_out(path: str) -> bool:
        """Such a file has not been dropped. It may have moved to where nothing is read."""
        return path not in present and (is_excluded(path) or path.rpartition("/")[2] in omitted)

    then = [piece for piece in pieces_of(earlier.material) if not is_left_out(piece.path)]
    delta = delta_of(then, now, f"changes since round {earlier.number}")
    if not (is_same_branch or is_full) and 2 * len(delta.paths) < len({p.path for p in then}):
        raise CouncilError(
            "BAD_ARGS",
            f"Run {earlier.verdict.run_id} reviewed other work: most of its files are not in this.",
            "Name another run, or add --full to carry its findings over all the same.",
        )
    is_asked_anew = material.prompt != earlier.material.prompt
    is_full = is_full or is_asked_anew
    lost = {delta.paths.get(path) for row in earlier.coverage if row.lost for path in row.files}
    shown = [piece for piece in now if is_full or piece.path in lost]
    shown += [piece for piece in delta.pieces if not (is_full or piece.path in lost)]
    shown += [Piece(path, f"{path}\n{text}\n\n", _UNDONE) for path, text in delta.undone.items()]
    whole = {piece.path for piece in now if is_full or piece.path in lost}
    changed = {piece.path for piece in shown}
    is_in_doubt = any(
        loss.kind == "degrade" and loss.channel in _OF_NO_ONE_PART
        for loss in earlier.verdict.degrades or ()
    )

    def still_covered(row: Coverage) -> Coverage:
        """What an incomplete review missed is made good only by one of the whole file."""
        paths = filter(None, map(delta.paths.get, row.files))
        is_whole = row.whole and not (is_in_doubt and row.round == earlier.number)
        files = [path for path in paths if path not in (changed if is_whole else whole)]
        return row.model_copy(update={"files": files, "part": None, "whole": is_whole})

    coverage = [row for row in map(still_covered, earlier.coverage) if row.files and not row.lost]
    follower = Follower(WholeMaterial(earlier.material), WholeMaterial(material), delta)
    scrub = Scrubber([*earlier.models, *models], text_of(material))
    carried = carry(earlier.verdict, earlier.subjects, follower, scrub, is_unchanged=not shown)
    hidden = [f.id for f in carried.findings if f.grounding and is_left_out(f.grounding.file or "")]
    pictured = _pictured(carried, now) if shown else {}
    for piece in dict.fromkeys(pictured.values()):  # no tool shows a picture to those who check
        shown = [*(each for each in shown if each.path != piece.path), piece]
    later = Later(
        number=earlier.number + bool(shown),
        pieces=shown,
        asides=asides_of(material) if is_full else list(_news(earlier.material, material)),
        carried=carried.model_copy(update={"coverage": coverage}),
        is_full=is_full,
        scrub=scrub,
        out_of_sight=hidden,
        pictured={name: piece.path for name, piece in pictured.items()},
    )
    note = _note(earlier, later, len(present), is_asked_anew)
    return later, [note, *_inherited(earlier.verdict, later)]


def _pictured(carried: Carried, pieces: Sequence[Piece]) -> dict[str, Piece]:
    """By open finding, the file that has a picture which it names."""
    owners = {each.name.rpartition("/")[2]: piece for piece in pieces for each in piece.pictures}
    denied = {name for name, entry in carried.decisions.items() if entry.decision == "denied"}
    return {
        finding.id: piece
        for finding in carried.findings
        for name, piece in owners.items()
        if finding.id not in denied
        and name in f"{finding.location} {finding.claim} {finding.rationale}"
    }


def _omitted_names(material: Material) -> set[str]:
    """Without their folders."""
    listed = "".join(file.text for file in material.files if file.name == LEFT_OUT)
    return set(re.findall(r"(?m)^- (?:[^(\n]*/)?(.+?)(?: \(.*\))?$", listed))


def _news(then: Material, now: Material) -> Iterator[File]:
    """The asides that are short or new. Of the commit messages, those that are new."""
    before = {aside.name: aside.text for aside in asides_of(then)}
    for aside in asides_of(now):
        had = before.get(aside.name, "")
        if aside.name == f"{ASIDE}commit messages":
            opening, *commits = aside.text.rstrip("\n").split("\n\n")
            if new := [text for text in commits if text.partition("\n")[2] not in had]:
                yield File(name=aside.name, text="\n\n".join([opening, *new]) + "\n")
        elif aside.text != had or len(had) <= _SHORT_ASIDE_CHARS:
            yield aside


def _note(earlier: EarlierRound, later: Later, files: int, is_asked_anew: bool) -> Loss:
    since, changed = earlier.verdict.run_id, list(dict.fromkeys(p.path for p in later.pieces))
    what = f"Round {later.number} reviews {plural(len(changed), 'file')}"
    why = f"run {since} did not review {one_line(some(changed, 5), 400)} as it now stands"
    effect = f"The verdict covers the whole change, of {plural(files, 'file')}."
    if not changed:
        what, why = f"Nothing has changed since run {since}", "every edit is as it was"
        effect = (
            "Its findings and its verdict stand. To go by a new bench or new rules, add --full."
        )
    elif later.is_full:
        why = f"the prompt is not that of run {since}" if is_asked_anew else "that was asked for"
    return Loss(kind="info", channel="round", what=what, why=why, effect=effect)


def _inherited(verdict: Verdict, later: Later) -> Iterator[Loss]:
    lost = what_was_lost(x for x in verdict.degrades or () if x.channel not in _MENDED_BY_A_RULING)
    if lost and not (later.pieces and all(row.whole for row in later.carried.coverage)):
        remedy = "Add --full, or run a pull request's job again, to review every file anew."
        whose = f"Run {verdict.run_id}, which this goes on from,"
        yield inherited(whose, [one_line("; ".join(lost), 1000)], remedy)
