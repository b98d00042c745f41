"""Writes the openings of a review: for all of the material, for what is new in it, or for parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from council.rules.change.outline import outline
from council.rules.change.pieces import Piece, asides_of, files_of, pieces_of
from council.rules.change.splitting import nearest, split
from council.rules.pictures import weight_of
from council.rules.places.place import show_place
from council.rules.prompts import opening, render
from council.rules.scoring.duplicates import place_leads
from council.rules.scoring.votes import severity_order
from council.rules.text.printable import one_line, plural, some
from council.schemas.losses import Loss
from council.schemas.requests import File, Material
from council.schemas.rounds import Carried, PartContents
from council.schemas.tally import RaisedFinding

OUTLINE_BYTES = 8000
_MOST_TOLD = 60
_CLAIM_CHARS = 300


@dataclass(frozen=True)
class Rule:
    """One of the team's."""

    name: str
    text: str
    paths: Collection[str] | None = None
    """The material's files that it holds for. None means all."""


@dataclass(frozen=True)
class Later:
    """What a later round shows in place of the whole material."""

    number: int
    pieces: list[Piece]
    asides: list[File]
    carried: Carried
    is_full: bool
    """It shows all of the material again."""
    scrub: Callable[[str], str]
    out_of_sight: Collection[str] = ()
    """The ids of findings on files that are now left out."""
    pictured: Mapping[str, str] = field(default_factory=dict)
    """By finding, the path of the file that has the picture which it is about."""


@dataclass(frozen=True)
class Brief:
    material: Material
    opening: str
    contents: PartContents


@dataclass
class Briefs:
    whole: Brief
    """With the run's own opening: that of the only part, or else the chair's."""
    parts: list[Brief] = field(default_factory=list)
    notes: list[Loss] = field(default_factory=list)
    has_reviewed_rest: bool = False
    """It is a round that leaves some of the material out."""


def briefs(
    material: Material, rules: Sequence[Rule], later: Later | None, part_bytes: int | None
) -> Briefs:
    sizes = (len(file.text.encode()) + weight_of(file.pictures) for file in material.files)
    is_small = not part_bytes or sum(sizes) <= part_bytes
    if is_small and not (later or rules):
        return Briefs(Brief(material, opening(material), PartContents(paths=[])))
    whole = pieces_of(material)
    shown, asides = (later.pieces, later.asides) if later else (whole, asides_of(material))
    size = part_bytes or 0
    size -= min(sum(len(aside.text.encode()) for aside in asides), size // 6)
    groups = split(shown, size) if part_bytes and shown else [shown] * bool(shown)
    numbers = defaultdict(list)
    for number, group in enumerate(groups if len(groups) > 1 else (), 1):
        for path in dict.fromkeys(piece.path for piece in group):
            numbers[path].append(number)
    notes: list[Loss] = []
    if numbers:
        asides, notes = _shortened(asides, size // 5)
    has_rest = numbers or (later and not later.is_full)
    most = min(OUTLINE_BYTES, size // 8 or OUTLINE_BYTES)
    outlined = outline(whole, numbers, most) if has_rest else ""
    told = _dealt(_leads(later) if later else [], groups, {})
    due = _dealt(_to_check(later) if later else [], groups, later.pictured if later else {})

    def brief(pieces: list[Piece], at: int | None = None) -> Brief:
        """`at` is the index of its group. The chair's alone has none."""
        paths = list(dict.fromkeys(piece.path for piece in pieces))
        earlier, number = ([], None) if at is None else (told[at], at + 1 if numbers else None)
        own = Material(files=[*files_of(pieces), *asides], prompt=material.prompt)
        own = own if later or numbers else material
        carried = later.carried if later else Carried()
        text = render(
            "review/surroundings",
            number=number,
            parts=len(groups),
            later=later,
            has_files=bool(pieces and shown),
            outline=outlined,
            earlier=[later.scrub(_digest(f, carried)) for f in earlier[:_MOST_TOLD] if later],
            rules=_rules_for(paths, rules) if at is not None else _for_chair(rules, part_bytes),
        )
        contents = PartContents(
            paths=paths,
            told=[finding.id for finding in earlier[:_MOST_TOLD]],
            rechecks=[] if at is None else [finding.id for finding in due[at]],
            delta=Material(files=files_of(pieces)) if later and not later.is_full else None,
        )
        return Brief(own, f"{opening(own)}{text}\n", contents)

    is_partial = bool(later and shown and not {*whole} <= {*shown})
    if numbers:
        parts = [brief(group, at) for at, group in enumerate(groups)]
        return Briefs(brief([]), parts, notes, is_partial)
    if not shown:  # a chair that has still to rule needs the material
        return Briefs(brief(whole if is_small and later and not later.carried.chair else []))
    only = brief(shown, 0)
    return Briefs(only, [only] if later else [], [], is_partial)


def _rules_for(paths: Sequence[str], rules: Sequence[Rule]) -> list[Rule]:
    return [r for r in rules if r.paths is None or any(path in r.paths for path in paths)]


def _for_chair(rules: Sequence[Rule], part_bytes: int | None) -> Sequence[Rule]:
    """All of them, unless they would crowd the findings out."""
    fit = not part_bytes or sum(len(rule.text.encode()) for rule in rules) <= part_bytes // 2
    return rules if fit else _rules_for([], rules)


def _dealt(
    findings: Iterable[RaisedFinding], groups: list[list[Piece]], files: Mapping[str, str]
) -> list[list[RaisedFinding]]:
    """Each earlier point goes to the part that is nearest its file."""
    homes = {piece.path: at for at, group in reversed([*enumerate(groups)]) for piece in group}
    paths, dealt = list(homes), [list[RaisedFinding]() for _ in groups]
    for finding in findings if groups else ():
        file = files.get(finding.id) or (finding.grounding and finding.grounding.file) or ""
        dealt[homes[file if file in homes else nearest(file, paths)]].append(finding)
    return dealt


def _to_check(later: Later) -> list[RaisedFinding]:
    """One for each place of each point, since to mend one copy of a fault mends no other."""
    findings, decisions = later.carried.findings, later.carried.decisions
    leads = place_leads(findings)
    denied = {d.id for d in decisions.values() if d.decision == "denied"}
    due = {leads[f.id] for f in findings if f.id not in denied} - {*later.out_of_sight}
    return sorted((finding for finding in findings if finding.id in due), key=severity_order)


def _leads(later: Later) -> Iterator[RaisedFinding]:
    """The dismissed ones first."""
    leads = (f for f in later.carried.findings if not (f.same_as or f.id in later.out_of_sight))
    yield from sorted(leads, key=lambda f: (not _is_denied(f, later.carried), severity_order(f)))


def _is_denied(lead: RaisedFinding, carried: Carried) -> bool:
    """With all its duplicates."""
    group = (f.id for f in carried.findings if lead.id in (f.id, f.same_as))
    decisions = map(carried.decisions.get, group)
    return lead.id in carried.decisions and all(d and d.decision == "denied" for d in decisions)


def _digest(finding: RaisedFinding, carried: Carried) -> str:
    place = show_place(finding.grounding) or one_line(finding.location or "", 100)
    claim = one_line(finding.claim or "", _CLAIM_CHARS)
    return f"{finding.id} ({finding.severity}; {place}): {claim} {carried.accounts[finding.id]}"


def _shortened(asides: list[File], size: int) -> tuple[list[File], list[Loss]]:
    """Every part gets them, so they share a bounded room, of which the smallest need least."""
    kept, cut = {}, []
    for left, aside in zip(
        range(len(asides), 0, -1), sorted(asides, key=lambda a: len(a.text)), strict=True
    ):
        data = aside.text.encode()
        text = data[: size // left].decode(errors="ignore")
        if text != aside.text:
            text = text.rpartition("\n")[0]
            rest = aside.text.count("\n") - text.count("\n")
            text += f"\n… and {plural(rest, 'more line')}, for which a part has no room.\n"
            cut.append(aside.name)
        kept[aside.name] = File(name=aside.name, text=text)
        size = max(size - len(text.encode()), 0)
    note = Loss(
        kind="info",
        channel="context-shortened",
        what=f"Each part has only the start of: {some(cut)}",
        why="every part gets them beside its files",
        effect="Every file under review was sent whole.",
    )
    return [kept[aside.name] for aside in asides], [note] * bool(cut)
