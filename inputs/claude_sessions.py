"""Finds a project's Claude Code conversation, and takes its end."""

import re
from collections.abc import Mapping
from pathlib import Path

from council.inputs.decoding import Decoder
from council.inputs.files import unreadable
from council.inputs.git import top_of
from council.inputs.transcripts import read_transcript
from council.rules.money.sizes import likely_tokens
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.requests import File

_USERS_TURN = re.compile(r"(?m)^(?=## (?:User|Summary of the conversation so far)\b.*\n\n)")


def find_session(name: str | None, folder: Path, env: Mapping[str, str]) -> Path:
    """`name` is a file, or the start of a session's id. With none, the latest is taken."""
    if name and name.endswith(".jsonl"):
        return Path(name)
    home = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))
    for project in (folder, *folder.parents):
        kept = home / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))
        files = (file for file in kept.glob("*.jsonl") if not file.name.startswith("agent-"))
        found = [file for file in files if file.name.startswith(name or "")]
        if name and found[1:]:
            message = f"{len(found)} sessions start with {one_line(name, 60)}."
            raise CouncilError("BAD_ARGS", message, "Give more of the id.")
        if found:
            return max(found, key=lambda file: file.stat().st_mtime)
        # Above a repository lie other projects.
        if top_of(project) in (None, project):
            break
    what = f"no session {one_line(name, 60)}" if name else "no session"
    message = f"Claude Code has {what} of {one_line(str(folder))}."
    raise CouncilError("NOT_FOUND", message, "Start in that project, or name a .jsonl file.")


def end_of_session(path: Path, turns: int, tokens: int) -> tuple[File, str]:
    """Its last turns, as far as both bounds allow, and a sentence on what was taken."""
    try:
        found = read_transcript(path.read_bytes(), path.name, Decoder(), required=True)
    except OSError as error:
        raise unreadable(one_line(str(path)), error) from None
    assert found
    _, *every = _USERS_TURN.split(found[0])
    every = every or [found[0]]
    taken, room = list[str](), 4 * tokens
    for turn in reversed(every[-turns:]):
        if (room := room - len(turn.encode())) < 0:
            break
        taken.insert(0, turn)
    what = f"the last {len(taken):,} of" if len(taken) < len(every) else "all"
    if not taken:  # between lines, since half a secret would get past the scan
        taken = [every[-1].encode()[-4 * tokens :].decode(errors="ignore").partition("\n")[2]]
        what = "the end of the last of"
        if not taken[0].strip():
            message = f"The session's last line is longer than {tokens:,} tokens."
            raise CouncilError("BAD_ARGS", message, "Raise --tokens.")
    text, name = "".join(taken), f"Claude Code session {one_line(path.stem, 8).rstrip('…')}"
    said = f"Took {what} {plural(len(every), 'turn')} of {name}"
    said += f", about {likely_tokens(len(text.encode())):,} tokens."
    said += f" Left out: {', '.join(found[1])}." * bool(found[1])
    return File(name=name, text=f"This is {what} {plural(len(every), 'turn')}.\n\n{text}"), said
