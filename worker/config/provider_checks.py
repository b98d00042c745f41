"""What can be wrong with a provider's settings. No message quotes a value, which may be a key."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import parse_qsl, urlsplit

from council.schemas.config import ProviderConfig

Fault = tuple[str, str]
"""What is wrong, and the next step."""

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")
# Many keys are valid identifiers, but those are in mixed case or one long run of characters.
_VARIABLE = re.compile(r"(?!.*[A-Z0-9]{24})[A-Z_][A-Z0-9_]*")
_VARIABLE_HINT = "Give an upper-case name such as MY_SERVER_KEY, never the key itself."
_FIELD = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_OUR_HEADERS = re.compile(
    r"host|connection|content-(length|type|encoding)|(transfer|accept)-encoding", re.IGNORECASE
)
_SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|signature|authorization|cookie|credentials?|jwt)$"
    r"|(^|[-_])(sig|auth)$|^code$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"^(bearer|basic) |(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{32}", re.IGNORECASE)
_PLACE = re.compile(r"[a-z0-9][a-z0-9.:-]{0,99}")
_SHELL_WORD = re.compile(r"^(\|\|?|&&?|;|\d?>.*|<)$|^\$[({A-Z]|^`")


def provider_fault(name: str, provider: ProviderConfig) -> Fault | None:
    if not _NAME.fullmatch(name):
        return (
            "A provider's name is up to 32 lower-case letters, digits, - and _, from a letter.",
            "Choose a name such as my-server.",
        )
    checks = (_of_cloud, _of_url, _of_headers, _of_key, _of_command)
    return next((fault for check in checks for fault in check(provider)), None)


def _of_cloud(provider: ProviderConfig) -> Iterator[Fault]:
    takers = {"region": ("bedrock", "vertex"), "project": ("vertex",), "profile": ("bedrock",)}
    for setting, clouds in takers.items():
        value, hint = getattr(provider, setting), f"Give it with --{setting}."
        if provider.cloud not in clouds:
            if value is not None:
                yield f"A {setting} is only for {' and '.join(clouds)}.", "Leave it out."
        elif setting != "profile" and not _PLACE.fullmatch(value or ""):
            what = f"a {setting}'s id, in lower case" if value else f"a {setting}"
            yield f"{provider.cloud} needs {what}.", hint
    if provider.cloud in ("bedrock", "vertex") and provider.wire in ("anthropic", "gemini"):
        yield f"On {provider.cloud}, each model's name decides its wire.", "Leave the wire out."
    for name in provider.deployments:
        for word in (name, provider.deployment(name).model):
            if not (re.fullmatch(r"[^\s,#*]{1,300}", word) and word.isprintable()):
                yield (
                    "A deployment's name or model is empty, or holds a space, comma, # or *.",
                    "Write it as in --deployment prod=gpt-5, once for each.",
                )


def _of_url(provider: ProviderConfig) -> Iterator[Fault]:
    if not _is_http_url(provider.url):
        yield (
            "The provider's URL is not an http:// or https:// address.",
            "Give its base URL, such as http://localhost:8080/v1.",
        )
    parts = urlsplit(provider.url)
    if "@" in parts.netloc or "#" in provider.url:
        yield (
            "The provider's URL must not hold credentials or a fragment.",
            "Give only the base URL, and keep a key in an environment variable.",
        )
    if any(_looks_secret(*pair) for pair in parse_qsl(parts.query, keep_blank_values=True)):
        yield (
            "The query of the provider's URL holds what looks like a secret.",
            "Put its value in a variable, and name that: --query-env NAME=VARIABLE.",
        )
    if provider.ca_file is not None and not PurePath(provider.ca_file).is_absolute():
        yield "The path of the provider's CA file is relative.", "Give its whole path."
    if provider.ca_file is not None and parts.scheme != "https":
        yield "A CA file is of no use to an http:// address.", "Use https://, or leave it out."


def _of_headers(provider: ProviderConfig) -> Iterator[Fault]:
    names = [*provider.headers, *provider.header_env]
    names += [] if provider.key_header is None else [provider.key_header]
    if not all(map(_FIELD.fullmatch, [*names, *provider.query_env])):
        yield (
            "The name of a header or a query parameter is up to 64 letters, digits, dots, - and _.",
            "Write it as in --header X-Team=search.",
        )
    for name in filter(_OUR_HEADERS.fullmatch, names):
        yield f"The header {name} is set for each request, and cannot be given.", "Leave it out."
    if len({name.lower() for name in names}) < len(names):
        yield "A header is given twice.", "Give each once."
    for name, value in provider.headers.items():
        if not (value.isascii() and value.isprintable()):
            yield (
                f"The header {name} holds a line break or a character outside ASCII.",
                "Give it on one line, in ASCII.",
            )
        if _looks_secret(name, value):
            yield (
                f"The header {name} looks like a secret, which does not belong in config.toml.",
                f"Put its value in a variable, and name that: --header-env {name}=VARIABLE.",
            )
        if re.fullmatch(r"\$\{?\w+\}?", value):
            yield (
                f"The header {name} would be sent as written: no variable is expanded.",
                f"Use --header-env {name}=VARIABLE.",
            )
    if not all(map(_VARIABLE.fullmatch, provider.variables)):
        what = "The variable of a header or a query parameter"
        yield f"{what} is not the name of an environment variable.", _VARIABLE_HINT


def _of_key(provider: ProviderConfig) -> Iterator[Fault]:
    if provider.key_env is not None and not _VARIABLE.fullmatch(provider.key_env):
        what = "The provider's key variable is not the name of an environment variable."
        yield what, _VARIABLE_HINT
    if provider.key_env and provider.key_command:
        yield "The provider has both a key variable and a key command.", "Give only one."
    if provider.key_header and not (provider.key_env or provider.key_command or provider.cloud):
        yield "A header is named for a key, but there is no key.", "Add --key-env or --key-command."


def _of_command(provider: ProviderConfig) -> Iterator[Fault]:
    if (words := provider.key_command) is None:
        return
    from council.rules.secrets.credentials import find_tokens

    if not (words and words[0]) or any("\0" in word for word in words):
        yield (
            "The key command names no program.",
            "Give one such as 'gcloud auth print-access-token'.",
        )
    if PurePath(words[0]).name != words[0] and not PurePath(words[0]).is_absolute():
        yield "The path of the key command's program is relative.", "Give its whole path."
    if "=" in words[0] or any(_SHELL_WORD.search(word) for word in words):
        yield (
            "The key command runs without a shell, so it has no pipes, redirections or variables.",
            "Put those in a script, and name the script.",
        )
    if find_tokens(" ".join(words)):
        yield (
            "The key command holds what looks like a secret, which does not belong in config.toml.",
            "Let the command read it from a variable or a file.",
        )


def _looks_secret(name: str, value: str) -> bool:
    from council.rules.secrets.credentials import find_tokens

    text = value or name  # a query may be a bare key
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(text) or find_tokens(text))


def _is_http_url(url: str) -> bool:
    if not url.isprintable() or " " in url:
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
