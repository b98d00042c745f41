"""Rewrites a command line before it is parsed: for a pack, and a bare `--diff` or `--repo`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from council.schemas.errors import CouncilError

THIS_REPO = "<this>"
"""The value of a bare --repo. An empty one, as from an unset variable, must not send anything."""


@dataclass
class Expanded:
    argv: list[str]
    pack: str | None = None
    supplied: list[str] = field(default_factory=list)
    """The pack's flags that were used, each as `--name=value`."""

    def blame(self, error: CouncilError) -> CouncilError:
        """Names the pack if the error speaks of a flag or a value that came from it."""
        said = f"{error.message} {error.hint}"
        for flag in self.supplied if error.code != "INTERRUPTED" else ():
            name, _, value = flag.partition("=")
            if name in said or any(part and part in error.message for part in value.split(",")):
                message = f"{error.message} (The pack {self.pack} sets {flag}.)"
                return CouncilError(error.code, message, error.hint)
        return error


def expand(argv: Sequence[str]) -> Expanded:
    words = _with_values(argv)
    name = _value_of("--pack", words)
    is_for_help = {"--help", "-h"} & set(words)
    return _with_pack(words, name) if name and not is_for_help else Expanded(words)


def _with_values(argv: Sequence[str]) -> list[str]:
    words = list(argv)
    for at, (word, after) in enumerate(zip(argv, [*argv[1:], "-"], strict=False)):
        # After --repo, a file or a question belongs to the command, and any other word is a folder.
        is_own = not os.path.isdir(after) and (os.path.lexists(after) or " " in after)  # noqa: PTH112
        if word == "--diff" and after.startswith("-"):
            words[at] = "--diff="
        elif word == "--repo" and argv[0] != "eval" and (after.startswith("-") or is_own):
            words[at] = f"--repo={THIS_REPO}"
    return words


def _with_pack(words: list[str], name: str) -> Expanded:
    from council.clients.api import packs
    from council.clients.cli.output import note
    from council.worker.config.settings import Settings

    if words[0] not in packs.KINDS:
        return Expanded(words)
    pack = packs.load(Settings.load(), name)
    if pack.kind != packs.KINDS[words[0]]:
        command = next(command for command, kind in packs.KINDS.items() if kind == pack.kind)
        message = f"The pack {pack.name} is of kind {pack.kind}."
        raise CouncilError("BAD_ARGS", message, f"Use it with `council {command}`.")
    flags, ignored = packs.flags_of(pack)
    if ignored:
        note(
            f"The pack {pack.name} has options that do not apply here: {', '.join(ignored)}.",
            "yellow",
        )
    typed = {
        word[2:].partition("=")[0].replace("-", "_") for word in words if word.startswith("--")
    }
    typed = packs.displaced_by(typed | {name.removeprefix("no_") for name in typed})
    supplied = []
    for key, value in flags.items():
        if value is False and key not in typed:
            supplied.append(f"--no-{key}")
        elif key == "repo" and key not in typed:
            supplied.append(f"--repo={THIS_REPO}")
        elif key == "exclude" or (key == "include" and key not in typed):
            # Typed exclusions add to these. A glob may hold a comma.
            supplied += [f"--{key}={glob}" for glob in value]
        elif key not in typed:
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            supplied.append(f"--{key.replace('_', '-')}{'' if value is True else f'={text}'}")
    return Expanded([words[0], *supplied, *words[1:]], pack.name, supplied)


def _value_of(flag: str, words: Sequence[str]) -> str | None:
    for word, after in zip(words, [*words[1:], None], strict=False):
        if word == flag or word.startswith(f"{flag}="):
            return word.partition("=")[2] or after
    return None
