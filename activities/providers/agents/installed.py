"""Finds the agent CLIs on this machine, and decides what of our environment they get."""

import os
import re
import shutil
from collections.abc import Mapping

from council.activities.providers.agents.agent import Agent
from council.activities.providers.agents.claude_code import ClaudeCode
from council.activities.providers.agents.codex import Codex
from council.rules.text.printable import one_line
from council.schemas.calls import Route
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError

KINDS: dict[str, type[Agent]] = {kind.NAME: kind for kind in (ClaudeCode, Codex)}

_MODEL = re.compile(r"\w[\w.:@/\[\]-]*")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# No provider's key or address: with ANTHROPIC_API_KEY, a subscriber would be billed by the token.
_PASSED = (
    *("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
    *("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *_PROXIES,
    *map(str.lower, _PROXIES),
)


class Installed:
    """It looks anew each time, and runs nothing."""

    def __init__(self, added: Mapping[str, ProviderConfig], env: Mapping[str, str]) -> None:
        self.added = added
        self._env = env

    def found(self) -> dict[str, str]:
        """The path of each program that a model name can reach."""
        paths = {name: self._find(kind) for name, kind in KINDS.items() if name not in self.added}
        return {name: path for name, path in paths.items() if path}

    def program(self, name: str) -> str:
        if path := self._find(kind := KINDS[name]):
            return path
        variable = kind.variable("BIN")
        if os.name != "posix":
            hint = "On Windows, run the council in WSL."
        elif self._env.get(variable, "").strip():
            hint = f"{variable} must be the full path of a program. Correct it, or unset it."
        else:
            hint = f"Install it (npm install -g {kind.PACKAGE}), or give its path in {variable}."
        # As for a key, another worker of a fleet may have it.
        raise CouncilError("MISSING_KEY", f"The program of {name} was not found here.", hint)

    def route(self, model: str, target: str) -> Route:
        typed, _, model_id = target.partition("/")
        name = typed.lower()
        if not _MODEL.fullmatch(model_id):
            raise CouncilError(
                "BAD_MODEL",
                f'"{one_line(target, 200)}" names no model of {name}.',
                f"Write it as {name}/{KINDS[name].EXAMPLE}, with a name that its --model takes.",
            )
        self.program(name)
        return Route(
            model=model,
            provider=name,
            model_id=model_id,
            hosted=True,
            always_structured=False,
            sees_pictures=True,
        )

    def environment(self, name: str) -> dict[str, str]:
        kind, env = KINDS[name], self._env
        ours = {config.key_env for config in self.added.values()}
        passed = {
            k: env[k] for k in (*_PASSED, *kind.OWN_VARIABLES) if env.get(k) and k not in ours
        }
        passed["PATH"] = self._path()
        prefix = kind.variable("ENV_")
        passed |= {k.removeprefix(prefix): v for k, v in env.items() if k.startswith(prefix) and v}
        # Our tools are on the loopback, and what they read must not pass through a proxy.
        direct = [each.get(k) for each in (env, passed) for k in ("NO_PROXY", "no_proxy")]
        hosts = "*" if "*" in direct else ",".join(filter(None, [*direct, "127.0.0.1"]))
        return passed | {"NO_PROXY": hosts, "no_proxy": hosts}

    def _find(self, kind: type[Agent]) -> str | None:
        given = self._env.get(kind.variable("BIN"), "").strip()
        if os.name != "posix" or (given and not given.startswith("/")):
            return None
        return shutil.which(given or kind.PROGRAM, path=self._path())

    def _path(self) -> str:
        """A relative folder would be one of the tree under review."""
        folders = self._env.get("PATH", "").split(os.pathsep)
        return os.pathsep.join(folder for folder in folders if folder.startswith("/"))
