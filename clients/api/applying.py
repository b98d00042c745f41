"""Writes a review's fixes into the files that it reviewed: all of them, or none."""

import codecs
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from council.inputs.decoding import Decoder
from council.projections.review.view import ReviewView
from council.rules.change.editing import Spot, Text, span_of
from council.rules.review.fixes import diff_of, fix_support, fix_votes, usable_fix
from council.rules.scoring.standing import grouped
from council.rules.scoring.votes import is_closed
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.fixes import Applied, AppliedFix
from council.schemas.tally import Fix
from council.schemas.verdict import DecisionEntry, VerdictFinding
from council.store.atomic import replacing

_GONE = "If the file was renamed, hold another round. If the tree has moved, name it with --in."
# These keep a byte-order mark as a character, so that it is written back as it was.
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass
class _Edit:
    finding: VerdictFinding
    fix: Fix
    spot: Spot
    group: str
    ids: list[str] = field(default_factory=list)


def apply(
    view: ReviewView, ids: Sequence[str], folder: Path | None, *, dry_run: bool
) -> tuple[Applied, list[DecisionEntry]]:
    """Also returns the decisions that record it. With no `ids`, it takes the accepted ones."""
    chosen, passed_over = _chosen(view, ids)
    by_file = defaultdict(list)
    for finding, fix in chosen:
        by_file[_path(view, fix, folder)].append((finding, fix))
    groups = {f.id: group.lead.id for group in grouped(view.verdict) for f in group.members}
    changes, done = {}, []
    for path, fixes in by_file.items():
        data, encoding, text = _read(path, view.source.encoding if view.source else None)
        edits = _edits(path, text, fixes, groups)
        try:
            changes[path] = data, text.edited([(e.spot, e.fix) for e in edits]).encode(encoding)
        except UnicodeError:
            raise _refusal(f"A fix for {path} has characters that {encoding} lacks.") from None
        done += [
            AppliedFix(
                ids=edit.ids,
                path=str(path),
                line=edit.spot.start + 1,
                was_there=edit.spot.is_done,
                votes=fix_votes(edit.finding),
                diff=diff_of(text.at(edit.spot, edit.fix)),
            )
            for edit in edits
        ]
    if not dry_run:
        _write({path: change for path, change in changes.items() if change[0] != change[1]})
    decided, said = view.state.decisions, {"decision": "accepted", "applied": True}
    entries = [
        DecisionEntry.model_validate({**dict(decided.get(name, ())), "id": name, **said})
        for fix in done
        for name in fix.ids
    ]
    run_id = view.request.run_id
    return Applied(run_id=run_id, dry_run=dry_run, fixes=done, passed_over=passed_over), entries


def _chosen(
    view: ReviewView, ids: Sequence[str]
) -> tuple[list[tuple[VerdictFinding, Fix]], dict[str, str]]:
    run_id = view.request.run_id
    if not (view.is_tallied and view.state.end) or view.state.status == "discarded":
        message = f"Run {run_id} has no findings to apply: it is {view.state.status}."
        raise CouncilError("BAD_ARGS", message, f"See `council status {run_id}`.")
    findings = {finding.id: finding for finding in view.verdict.findings}
    if unknown := [name for name in ids if name not in findings]:
        message = f"Run {run_id} has no finding {one_line(unknown[0], 60)!r}."
        raise CouncilError("BAD_ARGS", message, "Use the ids in this run's report.")
    accepted = [
        f.id
        for f in findings.values()
        if f.decision == "accepted" and not is_closed(f) and (usable_fix(f) or not f.applied)
    ]
    wanted, chosen, passed_over = {*(ids or accepted)}, [], {}
    for group in grouped(view.verdict):
        members = [finding for finding in group.members if finding.id in wanted]
        fixes = [(finding, fix) for finding in members if (fix := usable_fix(finding))]
        chosen += fixes
        for finding in members[:1] if not fixes else ():
            problem = finding.fix and f"its fix does not apply: {finding.fix.problem}"
            passed_over[finding.id] = problem or "it has no fix"
    if not chosen or (ids and passed_over):
        why = "; ".join(f"{name}: {why}" for name, why in passed_over.items())
        message = f"Nothing was written. {why or 'No finding is accepted'}."
        hint = "Name findings that have a fix, or accept them with `council triage`."
        raise CouncilError("BAD_ARGS", one_line(message, 1000), hint)
    return chosen, passed_over


def _path(view: ReviewView, fix: Fix, folder: Path | None) -> Path:
    """A file that was named outright may lie anywhere. Any other lies in the repository."""
    source, name = view.source, one_line(fix.file, 200)
    own = source and Path((fix.in_repository and source.top) or source.folder)
    if not (root := folder or own):
        raise _refusal("The run does not record which folder it reviewed.", "Name it with --in.")
    path, root = root / fix.file, root.resolve()
    real = path.resolve()
    named = [] if folder or fix.in_repository or not source else map(Path, source.paths)
    is_named = any(real.is_relative_to(each) for each in named)
    is_inside = real.is_relative_to(root) and real == root / fix.file
    if not (is_named or (is_inside and (folder or fix.in_repository))):
        raise _refusal(f"{name} is not in the reviewed tree, or a link leads to it.")
    if any(part.casefold() == ".git" for part in real.parts):
        raise _refusal(f"{name} is git's own.")
    return real


def _read(path: Path, named: str | None) -> tuple[bytes, str, Text]:
    try:
        if not path.is_file():
            raise _refusal(f"There is no file {path}.", _GONE)
        data = path.read_bytes()
        encoding = next((name for mark, name in _MARKED.items() if data.startswith(mark)), None)
        encoding = encoding or Decoder(named).encoding_of(data, str(path))
        if (text := data.decode(encoding)).encode(encoding) != data:
            raise UnicodeError
    except OSError as error:
        raise _refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise _refusal(f"{path} could not be written back in its own encoding.") from None
    return data, encoding, Text(text)


def _edits(
    path: Path, text: Text, fixes: list[tuple[VerdictFinding, Fix]], groups: dict[str, str]
) -> list[_Edit]:
    """Of duplicates on the same lines, the fix that is made already, or else the best liked."""
    spots = {finding.id: text.find(fix) for finding, fix in fixes}
    found = [_Edit(f, fix, spot, groups[f.id], [f.id]) for f, fix in fixes if (spot := spots[f.id])]
    found.sort(key=lambda edit: (not edit.spot.is_done, -fix_support(edit.finding)))
    edits: list[_Edit] = []
    for edit in found:
        lines = {*span_of(edit.spot, edit.fix)}
        other = next((e for e in edits if lines.intersection(span_of(e.spot, e.fix))), None)
        if not other:
            edits.append(edit)
        elif other.group == edit.group or (other.spot, other.fix.after) == (
            edit.spot,
            edit.fix.after,
        ):
            other.ids += edit.ids
        else:
            message = (
                f"The fixes of {other.ids[0]} and {edit.ids[0]} change the same lines of {path}."
            )
            raise _refusal(message, "Name only one of them.")
    for finding, fix in ((f, fix) for f, fix in fixes if not spots[f.id]):
        made = [e for e in edits if e.spot.is_done and e.group == groups[finding.id]]
        if not made:
            message = f"{path}:{fix.line} has changed since {finding.id} was raised."
            raise _refusal(message, "Leave that one out, or review again with --since.")
        made[0].ids.append(finding.id)
    return sorted(edits, key=lambda edit: edit.spot)


def _write(changes: dict[Path, tuple[bytes, bytes]]) -> None:
    """Every draft is on disk before the first takes its file's place."""
    path = None
    try:
        with ExitStack() as drafts:
            for path, (_, new) in changes.items():
                with path.open("r+b"):  # a file that may not be written is not replaced either
                    draft = drafts.enter_context(replacing(path, edit=True, sync=False))
                with draft.open("wb") as file:
                    file.write(new)
                    file.flush()
                    os.fsync(file.fileno())
            for path, (old, _) in changes.items():
                if path.read_bytes() != old:
                    raise _refusal(f"Another program has just changed {path}.", "Try again.")
    except OSError as error:
        stay = [str(each) for each, (old, new) in changes.items() if not _put_back(each, old, new)]
        done = f"Only {', '.join(stay)} may have been changed" if stay else "Nothing was written"
        message = f"{done}. Cannot write {error.filename2 or path}: {error.strerror}."
        raise CouncilError("CANNOT_WRITE", message, "Mend that, and try again.") from None


def _put_back(path: Path, old: bytes, new: bytes) -> bool:
    """Never in place, where a full disk would leave it empty."""
    try:
        if path.is_file() and path.read_bytes() == new:
            with replacing(path, edit=True) as draft:
                draft.write_bytes(old)
    except OSError:
        return False
    return True


def _refusal(message: str, hint: str = "Make that change by hand.") -> CouncilError:
    return CouncilError("BAD_INPUT", f"Nothing was written. {message}", hint)
