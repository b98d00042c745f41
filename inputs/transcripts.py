"""A Claude Code session as a conversation. The format is not stable: unknown records are passed."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from council.inputs.decoding import Decoder, decode_text
from council.rules.secrets import plain_text
from council.rules.text.printable import one_line, plural, printable
from council.schemas.errors import CouncilError

Record = dict[str, Any]
_SESSION_KEYS = {"sessionId", "parentUuid", "leafUuid", "messageId"}
_CALL_CHARS = 200
# The argument that says most about a call, best first.
_ARGUMENTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
_LEFT_OUT = {
    "thinking": "thinking block",
    "redacted_thinking": "thinking block",
    "tool_result": "tool result",
    "image": "picture",
}
_INJECTED = re.compile(
    r"(?m)(?P<begins>^[ \t]*+|(?<=>))?<(?P<closes>/)?(?P<name>system-reminder|task-notification"
    r"|local-command-\w+|bash-std\w+|ide_selection|ide_opened_file)>(?=(?P<quoted>[`\"'])?)"
)
_PART_OF_A_RECORD = re.compile(rb'\A\s*\{|\}\Z|\w": ?["{[]|\0')
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*+(?><(?!/?command-)[^<]*+)*+)")


def read_transcript(
    data: bytes, name: str, decoder: Decoder, required: bool
) -> tuple[str, list[str]] | None:
    """None for JSON of another kind, unless a transcript is `required`."""
    missing: Counter[str] = Counter()
    records, beside = _records(data, name, decoder, missing, required)
    turns = [turn for record in records if (turn := _turn(record))]
    if not turns or not (required or any(_SESSION_KEYS & turn.keys() for turn in turns)):
        if not required:
            return None
        raise CouncilError(
            "BAD_INPUT",
            f"{name} holds no Claude Code conversation.",
            "Give a session's .jsonl file, from ~/.claude/projects/.",
        )
    # A subagent's own file is all side chain.
    main = [turn for turn in turns if not turn.get("isSidechain")] or turns
    missing["subagent message"] += len(turns) - len(main)
    text = plain_text("\n".join(_conversation(main, missing)))
    if not (text or beside):
        raise CouncilError(
            "BAD_INPUT", f"{name} is a session in which nothing was said.", "Give another session."
        )
    if beside:
        text += plain_text("\n".join(["\n\n## Beside the session\n", *beside]))
    lacks = [plural(count, what) for what, count in missing.items() if count]
    return printable(f"# Claude Code session\n{text}\n"), lacks


def _records(
    data: bytes, name: str, decoder: Decoder, missing: Counter[str], required: bool
) -> tuple[list[Record], list[str]]:
    """With the words around them, such as a question or a shell's prompt."""
    try:
        data = decode_text(data, name, decoder).encode()
    except CouncilError:  # a session that is being written may end inside a character
        data = data.replace(b"\r\n", b"\n")
    if not (required or any(f'"{key}"'.encode() in data for key in _SESSION_KEYS)):
        return [], []
    lines = list(filter(None, map(bytes.rstrip, data.split(b"\n"))))
    records: list[Record] = []
    beside: list[str] = []
    for are_records, group in groupby(map(_parsed, lines), lambda each: isinstance(each, dict)):
        found = list(group)
        if are_records:
            records += found
            continue
        damaged = [at for at, line in enumerate(found) if required or not _is_prose(line)]
        first, end = (damaged[0], damaged[-1] + 1) if damaged else (0, 0)
        missing["damaged line"] += end - first
        beside += [line.decode(errors="replace") for line in found[:first] + found[end:]]
    if all(line.startswith("```") for line in beside):
        beside = []
    return (records, beside) if required or _is_session(lines, records) else ([], [])


def _parsed(line: bytes) -> Any:
    """A record, or else the line."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return line


def _is_prose(line: bytes) -> bool:
    return not _PART_OF_A_RECORD.search(line)


def _is_session(lines: list[bytes], records: list[Record]) -> bool:
    """And neither another program's log, nor a document that shows some harmless records."""
    typed = sum("type" in record for record in records)
    is_prose = list(map(_is_prose, lines))
    opens_as_one = not is_prose[0] or lines[0].startswith(b"```") or sum(is_prose) == 1 < typed
    has_results = any(b'"tool_result"' in line or b'"thinking"' in line for line in lines)
    return 2 * typed >= len(lines) and (opens_as_one or has_results)


def _turn(record: Record) -> Record | None:
    attachment = record.get("attachment")
    if isinstance(attachment, dict) and attachment.get("type") == "queued_command":
        # What the user typed while the assistant was at work.
        return record | {"type": "user", "message": {"content": attachment.get("prompt")}}
    spoken = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
    return record if spoken else None


def _conversation(turns: list[Record], missing: Counter[str]) -> Iterator[str]:
    speaker, answered, seen = "", set(), set()
    for turn in turns:
        if (uuid := turn.get("uuid")) and str(uuid) in seen:  # resuming can write a turn again
            continue
        seen.add(str(uuid))
        if turn.get("isMeta"):
            missing["system message"] += 1
            continue
        lines = list(_lines(turn["message"].get("content"), missing, turn["type"] == "user"))
        if not lines:
            continue
        heading = turn["type"].title()
        if turn.get("isCompactSummary"):
            heading = "Summary of the conversation so far"
        elif turn["type"] == "user" and (parent := turn.get("parentUuid")):
            if str(parent) in answered:
                heading = "User (going back, in place of an earlier message and what followed it)"
            answered.add(str(parent))
        if heading != speaker:
            yield f"\n## {heading}\n"
        speaker = heading
        yield from lines


def _lines(content: object, missing: Counter[str], is_users: bool) -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        if not isinstance(block, dict):
            continue
        kind = str(block.get("type"))
        if kind == "text":
            text = str(block.get("text") or "")
            if text := _spoken(text, missing) if is_users else text.strip():
                yield text
        elif kind.endswith("tool_use"):
            yield _call(block, missing)
        else:
            missing[_LEFT_OUT.get(kind, "other block")] += 1
            if kind in ("image", "document"):
                yield f"[{kind}]"


def _spoken(text: str, missing: Counter[str]) -> str:
    """Without what the program has put into a user's message."""
    kept, at = [], 0
    for start, end in reversed(list(_injected(text))):
        if start >= at:
            missing["system message"] += 1
            kept.append(text[at:start])
            at = end
    text = "".join([*kept, text[at:]]).strip()
    if text.startswith(("<command-name>", "<command-message>")):
        return " ".join(_COMMAND.findall(text)).strip() or text
    return text


def _injected(text: str) -> Iterator[tuple[int, int]]:
    """Each pair of tags, the last first. One that begins a line may quote its own tags inside.
    Within a line it may be the user who quotes them."""
    ends: dict[tuple[str, str], int] = {}
    for tag in reversed(list(_INJECTED.finditer(text))):
        plain, nearest, any_ = ((tag["name"], kind) for kind in ("plain", "nearest", "any"))
        if tag["closes"]:
            ends |= dict.fromkeys([any_] if tag["quoted"] else [plain, nearest, any_], tag.end())
            continue
        end = ends.pop(nearest, None)
        if tag["begins"] is not None:
            end = ends.pop(plain, None) or ends.get(any_)
        if end:
            yield tag.start(), end


def _call(block: Record, missing: Counter[str]) -> str:
    given = block.get("input")
    given = given if isinstance(given, dict) else {}
    if isinstance(given.get("plan"), str):  # a plan is put to the user through a tool
        return f"[Proposed plan]\n{given['plan'].strip()}"
    key = next((key for key in _ARGUMENTS if isinstance(given.get(key), str)), None)
    said = given[key] if key else json.dumps(given, ensure_ascii=False) if given else ""
    whole = one_line(plain_text(said))
    # Cut between words, because half a secret would get past the scan.
    shown = whole if len(whole) <= _CALL_CHARS else whole[:_CALL_CHARS].rpartition(" ")[0] + " …"
    missing["full tool input"] += shown != whole or bool(key and len(given) > 1)
    return f"[Tool: {one_line(str(block.get('name')), 100)}] {shown}".rstrip()
