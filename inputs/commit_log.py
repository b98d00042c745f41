"""What the commits of a change say, and whether some of them are other people's."""

from council.inputs.git import Repository, Span
from council.inputs.reading import Cause, Reading
from council.rules.secrets import plain_text
from council.rules.text.printable import one_line, plural, printable
from council.schemas.losses import Loss
from council.schemas.requests import ASIDE, File

_MAX_COMMITS = 100
_MAX_CHARS = 50_000


def add_messages(repository: Repository, span: Span, reading: Reading) -> None:
    """Quoted line by line, so that a diff pasted into one is not taken for the change."""
    if not span.tip or span.tip == span.start:
        return
    commits = ("--no-merges", span.tip, f"^{span.start}", "--")
    # Not `git log`, which settings can make run a program to check signatures.
    said = repository.output(
        *("rev-list", "--topo-order", "--encoding=UTF-8", "--format=%B%x00"),
        *(f"--max-count={_MAX_COMMITS}", *commits),
    )
    shown, size = [], 0
    for record in said.split("\0")[:-1]:
        heading, *lines = plain_text(record).strip().splitlines()
        quoted = "".join(f"> {printable(line)}".rstrip() + "\n" for line in lines)
        if size + len(quoted) <= _MAX_CHARS:
            size += len(quoted)
            shown.append(f"\n{heading[: len('commit ') + 10]}\n{quoted}")
    name = f"{ASIDE}commit messages"
    if rest := int(repository.output("rev-list", "--count", *commits)) - len(shown):
        reading.omit(name, Cause.PART, f"{plural(rest, 'message')}, older or very long")
    if shown:
        opening = "Context, not part of the diff: what its authors say of it, oldest first.\n"
        reading.add(File(name=name, text=opening + "".join(reversed(shown))))


def note_stale_base(repository: Repository, span: Span, base: str, reading: Reading) -> None:
    """Only where it matters: the change holds commits that the base's upstream already has."""
    full = repository.run("rev-parse", "--symbolic-full-name", base).stdout
    name = full.decode(errors="replace").strip()
    if not name.startswith("refs/heads/") or not span.tip:
        return
    branch = name.removeprefix("refs/heads/")
    tracked = repository.output("for-each-ref", "--format=%(upstream:short)", name).strip()
    upstream = tracked or f"origin/{branch}"
    if not (commit := repository.resolve(upstream)):
        return
    shared = repository.run("merge-base", commit, span.tip).stdout.decode().strip()
    if not shared:
        return
    if count := int(repository.output("rev-list", "--count", shared, f"^{span.start}", "--")):
        upstream = one_line(upstream, 100)
        note = Loss(
            kind="info",
            channel="base-behind",
            what=f"The change includes {plural(count, 'commit')} that {upstream} already has.",
            why=f"{one_line(branch, 100)} is behind {upstream}.",
            effect="Other people's work may be reviewed as part of this change.",
            remedy=f"Use --diff {upstream}, or bring {one_line(branch, 100)} up to date.",
        )
        reading.note(note)
