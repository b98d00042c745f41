"""Keeps keys out of everything that is stored or shown."""

import json
import re
import threading
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from urllib.parse import quote, quote_plus, unquote

from council.activities.providers.hosted import HOSTED
from council.rules.text.printable import one_line
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError

MASK = "[masked]"
_MESSAGE_CHARS = 600
_URL_LOGIN = re.compile(r"(?<=://)[^\s/?#\"'<>]+(?=@)")
_URL_SECRET = re.compile(r"[?&][\w-]*(?:key|token|secret|sig|code)=([^&#]+)", re.I)
_SECRET_NAME = re.compile(r"KEY|TOKEN(?!S)|SECRET|PASSWORD|HEADERS")  # not MAX_OUTPUT_TOKENS
_SECRET_HEADER = re.compile(  # X-Key-Team's value is a plain word, and X-Token-V2's is not
    r"(?i)(?:key|token|secret|auth[a-z]*)(?::|[\w-]{1,40}:(?=.*\d)) *(?:\w+ )?(\S+)"
)
# What local servers' manuals tell people to use as a key.
_PLACEHOLDERS = {"lm-studio", "lmstudio", "not-needed", "placeholder", "llama.cpp", "llama-cpp"}
_MOST_REMEMBERED = 512

# Tokens that came while running. They are the process's, since its log has a masker of its own.
_remembered: tuple[str, ...] = ()
_remembering = threading.Lock()


def remember(*secrets: str) -> None:
    """Has every masker mask these too. The oldest, long expired, are forgotten."""
    global _remembered
    with _remembering:
        _remembered = tuple(dict.fromkeys([*_forms(secrets), *_remembered]))[:_MOST_REMEMBERED]


class Masker:
    def __init__(self, added: Mapping[str, ProviderConfig], env: Mapping[str, str]) -> None:
        names = [name for hosted in HOSTED.values() for name in hosted.key_envs]
        names += [config.key_env for config in added.values() if config.key_env]
        names.append("COUNCIL_STORE_KEY")
        urls = [env.get(hosted.url_env, "") for hosted in HOSTED.values()]
        urls += [config.url for config in added.values()]
        urls += [value for name, value in env.items() if name.lower().endswith("_proxy")]
        secrets = [env.get(name, "").strip() for name in names]
        secrets += [secret for url in urls for secret in _secrets_in(url)]
        for name in (name for config in added.values() for name in config.variables):
            value = env.get(name, "").strip()
            secrets += [value, value.rpartition(" ")[2]]  # an echo may leave out `Bearer`
        self._secrets = _forms(secrets)

    def with_variables(self, env: Mapping[str, str]) -> "Masker":
        """One that also knows the secrets in another program's environment."""
        secrets = [value for name, value in env.items() if _SECRET_NAME.search(name)]
        secrets += [word for value in secrets for word in _SECRET_HEADER.findall(value)]
        secrets += [secret for value in env.values() for secret in _secrets_in(value)]
        other = copy(self)
        other._secrets = [*self._secrets, *_forms(secrets)]
        return other

    def known(self, text: str) -> str:
        """Only our own secrets, so that a review can still quote a URL from the material."""
        for secret in sorted([*self._secrets, *_remembered], key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text

    def mask(self, text: str) -> str:
        return _URL_LOGIN.sub(MASK, self.known(text))

    def line(self, text: str, limit: int = _MESSAGE_CHARS) -> str:
        """Masked before it is clipped, or half a key would survive."""
        return one_line(self.mask(text), limit)

    def error(self, error: CouncilError) -> CouncilError:
        """For one whose message quotes a provider."""
        message = self.line(error.message)
        stop = "" if message.endswith((".", "!", "?", "…")) else "."
        return CouncilError(error.code, message + stop, error.hint)


def _forms(secrets: Iterable[str]) -> list[str]:
    forms = {
        form
        for secret in filter(_worth_masking, secrets)
        for form in (
            secret,
            quote(secret, safe="", errors="replace"),
            quote_plus(secret, errors="replace"),
            json.dumps(secret)[1:-1],
            secret.replace("/", "\\/"),
        )
    }
    return sorted(forms)


def _worth_masking(secret: str) -> bool:
    """A placeholder such as `x` or `ollama` also occurs in honest text."""
    shortest = 8 if secret.isalpha() else 6
    return len(secret) >= shortest and secret.lower() not in _PLACEHOLDERS


def _secrets_in(url: str) -> Iterator[str]:
    for login in _URL_LOGIN.findall(url):
        password = login.split(":", 1)[-1]
        pair = unquote(login if ":" in login else f"{login}:")
        yield from (login, password, unquote(password))
        yield b64encode(pair.encode(errors="replace")).decode()
    for value in _URL_SECRET.findall(url):
        yield from (value, unquote(value))
