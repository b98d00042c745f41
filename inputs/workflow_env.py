"""A GitHub workflow's `env:`, which a step relies on and its hunk seldom shows."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from council.inputs.reading import Cause, Reading
from council.rules.secrets import holds_secret
from council.rules.text.printable import one_line, printable
from council.schemas.requests import ASIDE, File

if TYPE_CHECKING:
    from yaml import Node

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|private|webhook|apikey"
    r"|(?<![a-z])(?:keys|pat|auth|dsn|salt|cert)(?![a-z])|(?-i:[a-z]Key)"
    r"|(?:key|pass|pwd)(?![a-z])",
    re.IGNORECASE,
)
# An expression may hold a literal of its own, in single quotes.
_ONLY_REFERENCES = re.compile(r"(?>(?:Bearer |token )?\$\{\{[^'{}]*+\}\}|[\s:/@])*+|true|false")
_MAX_CHARS = 2**20  # aliases can repeat one block without end


def is_workflow(path: str) -> bool:
    return _WORKFLOW.fullmatch(path) is not None


def add_workflow_env(path: str, text: str, reading: Reading) -> None:
    import yaml

    name, lines, size = f"{ASIDE}env of {path}", [], 0
    try:
        workflow = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        reading.omit(f"the env: of {path}", Cause.UNREADABLE, "the workflow is not valid YAML")
        return
    for line in _blocks(workflow):
        lines.append(line)
        if (size := size + len(line)) > _MAX_CHARS:
            reading.omit(f"the env: of {path}", Cause.UNREADABLE, "over 1 MB")
            return
    if lines:
        opening = (
            f"# Context, not part of the diff: the env: of {path} after the change.\n"
            "# Values that may be literal secrets are withheld.\n"
        )
        reading.add(File(name=name, text=printable(opening + "\n".join(lines) + "\n")))


def _blocks(workflow: "Node | None") -> Iterator[str]:
    top = _mapping(workflow)
    owners = [("the workflow", workflow)]
    owners += [(f"job {job}", node) for job, node in _mapping(top.get("jobs")).items()]
    for owner, node in owners:
        env = _mapping(node).get("env")
        if env is None:
            continue
        yield f"\n# For {owner}"
        if isinstance(env.value, str):
            yield f"env: {_value('secret', env)}"  # only an expression belongs here
            continue
        yield "env:"
        for key, value in _mapping(env).items():
            yield f"  {key}: {_value(key, value)}  # line {value.start_mark.line + 1}"


def _mapping(node: "Node | None") -> "dict[str, Node]":
    from yaml import MappingNode

    pairs = node.value if isinstance(node, MappingNode) else []
    return {one_line(key.value): value for key, value in pairs if isinstance(key.value, str)}


def _value(key: str, node: "Node") -> str:
    if not isinstance(node.value, str):
        return "[withheld: not a plain value]"
    if not _ONLY_REFERENCES.fullmatch(node.value) and (
        _SECRET_NAME.search(key) or holds_secret(node.value)
    ):
        return "[withheld]"
    plain = node.value and node.value == one_line(node.value)
    return node.value if plain else json.dumps(node.value, ensure_ascii=False)
