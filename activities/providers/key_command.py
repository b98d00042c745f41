"""Runs the user's command that prints a token."""

import re
import subprocess
import threading
import time
from base64 import urlsafe_b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from shutil import which
from tempfile import TemporaryFile

from council.activities.providers import loose
from council.activities.providers.masking import remember
from council.activities.providers.tokens import EARLY_SECONDS, SignInError, Token
from council.rules.secrets import redact
from council.rules.text.printable import format_seconds

_MOST_BYTES = 64 * 1024
_TOKEN = re.compile(r"(?:Bearer )?([!-~]+)")
_LAST_LINES = 3
_LAST_OUTPUT_SECONDS = 2


def run_key_command(
    command: Sequence[str], env: Mapping[str, str], lifetime: float, seconds: float
) -> Token:
    """What it prints is never quoted in an error, since a part of it may be the token."""
    printed = _output(command, env, seconds)
    # As `az account get-access-token` and OAuth servers write it.
    fields = loose.mapping(loose.parse(printed))
    named = (loose.string(fields.get(key)) for key in ("access_token", "accessToken", "token"))
    found = _TOKEN.fullmatch(next(filter(None, named), "") if fields else printed)
    if not found:
        what = "more than a token, or JSON with no access_token" if printed else "nothing"
        raise SignInError(f"it printed {what}")
    now, left = time.time(), loose.number(fields.get("expires_in"))
    ends = [_jwt_expiry(found[1]), loose.number(fields.get("expires_on")), left and now + left]
    return Token(found[1], min([now + lifetime, *(end - EARLY_SECONDS for end in ends if end)]))


def _output(command: Sequence[str], env: Mapping[str, str], seconds: float) -> str:
    output, is_late = bytearray(), False
    with TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [_program(command[0], env), *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # not a file, since a token stays off the disk
                bufsize=0,
                stderr=errors,
                env=env,
                cwd=_folder(env),
            )
        except OSError as error:
            raise SignInError(f"it could not be started ({error.strerror})") from None

        def read() -> None:
            assert process.stdout
            with process.stdout as pipe:
                while len(output) <= _MOST_BYTES and (chunk := pipe.read(_MOST_BYTES)):
                    output.extend(chunk)
            if len(output) > _MOST_BYTES and process.poll() is None:
                _kill(process.pid)

        (reader := threading.Thread(target=read, daemon=True)).start()
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            is_late = True
            _kill(process.pid)
            process.wait()
        reader.join(_LAST_OUTPUT_SECONDS)  # a child that it leaves running holds the pipe open
        errors.seek(0)
        said = errors.read(_MOST_BYTES).decode(errors="replace")
    printed = output.decode("utf-8-sig", errors="replace").strip()
    if is_late:
        raise SignInError(f"it gave no token within {format_seconds(seconds)}")
    if len(output) > _MOST_BYTES:
        raise SignInError(f"it printed over {_MOST_BYTES >> 10} KB")
    if process.returncode:
        if _TOKEN.fullmatch(printed):
            remember(printed)  # it may have logged the same
        last = " ".join(redact(said).strip().splitlines()[-_LAST_LINES:])
        raise SignInError(f"it ended with status {process.returncode}{last and f': {last}'}")
    return printed


def _program(name: str, env: Mapping[str, str]) -> str:
    """Windows starts `az` only as az.cmd. What is found in the working folder does not count."""
    found = which(name, path=env.get("PATH"))
    return found if found and Path(found).is_absolute() else name


def _folder(env: Mapping[str, str]) -> Path:
    """Never the working folder, from which the command could load code that is under review."""
    home = Path(env.get("HOME") or env.get("USERPROFILE") or "/")
    return home if home.is_dir() else Path("/")


def _kill(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _jwt_expiry(token: str) -> float | None:
    with suppress(ValueError):
        _, claims, _ = token.split(".")
        text = urlsafe_b64decode(claims + "==").decode()
        return loose.number(loose.mapping(loose.parse(text)).get("exp"))
    return None
