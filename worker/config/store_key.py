"""Reads the store's key from its variable, a file or a command. No error ever quotes it."""

import os
import re
import shlex
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.cipher import KEY_BYTES, KEY_VARIABLE, KeyRefused

_FILE, _COMMAND = f"{KEY_VARIABLE}_FILE", f"{KEY_VARIABLE}_COMMAND"
KEY_VARIABLES = KEY_VARIABLE, _FILE, _COMMAND
_HANDED_ON = f"{KEY_VARIABLE}_HANDED_ON"
_KEY = re.compile(r"[\w+/-]{43}=?", re.ASCII)
_MOST_BYTES = 4096
_COMMAND_SECONDS = 60


def new_key() -> str:
    return urlsafe_b64encode(os.urandom(KEY_BYTES)).decode()


def store_key(env: Mapping[str, str]) -> bytes | None:
    if handed := env.get(_HANDED_ON):
        return _parsed(handed, _HANDED_ON)
    given = {name: value for name in KEY_VARIABLES if (value := env.get(name, "").strip())}
    if len(given) > 1:
        raise KeyRefused(f"{' and '.join(given)} are set at once.", "Keep one of them.")
    if _FILE in given:
        return key_in_file(given[_FILE], f"The file that {_FILE} names")
    if _COMMAND in given:
        return _parsed(_printed(given[_COMMAND], env), f"What {_COMMAND} printed")
    return _parsed(given[KEY_VARIABLE], KEY_VARIABLE) if given else None


def handed_on(env: Mapping[str, str], key: bytes | None) -> dict[str, str]:
    """For a process left behind, which can neither read a pipe again nor ask at a terminal."""
    return {**env, _HANDED_ON: urlsafe_b64encode(key or b"").decode()}


def sources_in(env: Mapping[str, str]) -> dict[str, str]:
    """What tells another program where the key is, and may be written down."""
    if command := env.get(_COMMAND, "").strip():
        return {} if _KEY.fullmatch(command) else {_COMMAND: command}
    path = Path(os.path.expanduser(env.get(_FILE, "").strip())).absolute()  # noqa: PTH111
    return {_FILE: str(path)} if os.path.isfile(path) else {}  # noqa: PTH113 (it never raises)


def key_in_file(path: str, where: str) -> bytes:
    """The path is not quoted either, since it may be a key in the wrong place."""
    from council.inputs.decoding import decode_text

    try:
        with Path(os.path.expanduser(path)).open("rb") as file:  # noqa: PTH111 (as in Settings)
            text = decode_text(file.read(_MOST_BYTES), where)
    except OSError as error:
        raise KeyRefused(f"{where} cannot be read: {error.strerror}.", "Check its path.") from None
    except CouncilError:
        text = ""
    return _parsed(text, where)


def _printed(command: str, env: Mapping[str, str]) -> str:
    from council.activities.providers.key_command import run_key_command
    from council.activities.providers.tokens import SignInError

    try:
        return run_key_command(shlex.split(command), env, 0, _COMMAND_SECONDS).secret
    except (SignInError, ValueError) as error:
        message = f"{_COMMAND} gave no key: {one_line(str(error), 300).rstrip('.')}."
        raise KeyRefused(message, "Try it by hand. It runs with no shell.") from None


def _parsed(text: str, where: str) -> bytes:
    if not _KEY.fullmatch(text := text.strip()):
        raise KeyRefused(
            f"{where} is not a store key, which is {KEY_BYTES} bytes in URL-safe base64.",
            "Check that it was copied whole. `council store keygen` makes a new one.",
        )
    from council.activities.providers.masking import remember

    remember(text.rstrip("="))
    return urlsafe_b64decode(text + "=")
