"""Where each provider is, how to sign in to it, and which one a model name means."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast, get_args

import httpx

from council.activities.providers.hosted import ALIASES, HOSTED, RESOLD_AT_COST, WORKSPACE_ENV
from council.activities.providers.local import LOCAL, place_of, usual_servers
from council.rules.text.printable import one_line
from council.schemas.calls import Wire
from council.schemas.config import ModelPrice, ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.providers import ProviderInfo
from council.schemas.requests import Gateway

# Anthropic's current version, and the one that other servers imitate.
_ANTHROPIC_VERSION = "2026-10-21"
_IMITATED_VERSION = "2023-06-01"
_PASTED_PATH = re.compile(r"/(chat/completions|responses|messages)$")
_VERSION = re.compile(r"/v1(beta|alpha)?$")


@dataclass(frozen=True)
class Endpoint:
    name: str
    wire: Wire
    address: str = field(repr=False)
    key: str = field(repr=False)
    key_env: str | None
    config: ProviderConfig | None = field(default=None, repr=False)
    """For any but a built-in provider."""
    presumed: bool = False
    """A local server that nobody added, which may be at its usual address or not."""
    workspace: str = ""
    prices: Mapping[str, ModelPrice] = field(default_factory=dict, repr=False, compare=False)
    """The user's own, by model id."""

    @property
    def vendor(self) -> str | None:
        """Whose own rules apply. An added provider is no vendor, whatever its name."""
        return None if self.config else self.name

    @property
    def info(self) -> ProviderInfo:
        return ProviderInfo(
            name=self.name,
            url=re.sub(r"^(\w+://)?.*@", r"\1", self.address, flags=re.S).partition("?")[0],
            wire=self.wire,
            hosted=self.config is None,
            key_env=self.key_env,
            key_set=bool(self.key),
        )

    @property
    def url_remedy(self) -> str:
        if self.presumed:
            return f"If it is elsewhere, set {LOCAL[self.name].url_env}."
        if self.config:
            return f"Check the URL and wire of {self.name} in `council provider list`."
        return f"Check {HOSTED[self.name].url_env}, if it is set."

    @property
    def key_remedy(self) -> str:
        if self.key_env:
            return f"Set {self.key_env} to a valid key, or store one: council key {self.name}"
        return f"Add {self.name} again, with --key-env naming the variable that holds its key."

    def check(self) -> None:
        """Refuse an endpoint that no request could be sent to."""
        if self.key_env and not self.key:
            raise CouncilError("MISSING_KEY", f"There is no key for {self.name}.", self.key_remedy)
        if not (self.key.isascii() and self.key.isprintable()):
            message = f"The key for {self.name} holds a line break or a character outside ASCII."
            raise CouncilError("MISSING_KEY", message, self.key_remedy)
        if not (self.workspace.isascii() and self.workspace.isprintable()):
            message = f"{WORKSPACE_ENV} holds a line break or a character outside ASCII."
            raise CouncilError("BAD_CONFIG", message, "Correct it, or unset it.")
        _ = self._base

    def url(self, path: str) -> httpx.URL:
        base = self._base
        return base.copy_with(path=self._root(base.path.rstrip("/")) + path, userinfo=b"")

    def headers(self) -> dict[str, str]:
        headers = {"user-agent": "durable-council", "accept-encoding": "identity"}
        if self._base.userinfo:
            login = f"{self._base.username}:{self._base.password}"
            headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        if self.wire == "anthropic":
            headers["anthropic-version"] = _IMITATED_VERSION if self.config else _ANTHROPIC_VERSION
        if self.workspace:
            headers["anthropic-workspace-id"] = self.workspace
        if not self.key:
            return headers
        if self.wire in ("openai", "responses"):
            return headers | {"authorization": f"Bearer {self.key}"}
        if self.wire == "gemini":
            return headers | {"x-goog-api-key": self.key}
        if self.config:  # some imitations read only this one
            headers.setdefault("authorization", f"Bearer {self.key}")
        return headers | {"x-api-key": self.key}

    @cached_property
    def _base(self) -> httpx.URL:
        try:
            url = httpx.URL(self.address)
            if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
                return url
        except (httpx.InvalidURL, ValueError):
            pass
        message = f"The URL of {self.name} is not a valid http:// or https:// address."
        raise CouncilError("BAD_CONFIG", message, self.url_remedy)

    def _root(self, path: str) -> str:
        """People give a base URL with its version, without it, or as the whole chat path."""
        root = _PASTED_PATH.sub("", path)
        if self.wire in ("openai", "responses"):
            return root if path or self.vendor == "deepseek" else "/v1"
        if _VERSION.search(root):
            return root
        return root + ("/v1" if self.wire == "anthropic" else "/v1beta")


class Directory:
    """The built-in providers and the added ones, which win when names collide."""

    def __init__(
        self,
        added: Mapping[str, ProviderConfig],
        env: Mapping[str, str],
        prices: Mapping[str, ModelPrice] = {},
    ) -> None:
        def value(name: str) -> str:
            return env.get(name, "").strip()

        self._hosted: dict[str, Endpoint] = {}
        for name, hosted in HOSTED.items():
            key_env = next(filter(value, hosted.key_envs), hosted.key_envs[0])
            address = value(hosted.url_env) or hosted.url
            workspace = value(WORKSPACE_ENV) if name == "anthropic" else ""
            self._hosted[name] = Endpoint(
                name, hosted.wire, address, value(key_env), key_env, workspace=workspace
            )
        self._added = {
            name: Endpoint(
                name,
                config.wire,
                config.url.strip(),
                value(config.key_env) if config.key_env else "",
                config.key_env,
                config,
            )
            for name, config in added.items()
        }
        self._presumed = {
            name: Endpoint(name, "openai", url, "", None, ProviderConfig(url=url), presumed=True)
            for name, url in usual_servers(env).items()
        }
        for model, price in prices.items():
            name, _, model_id = model.partition("/")
            for known in (self._hosted, self._added, self._presumed):
                if found := known.get(name) or known.get(ALIASES.get(name, name)):
                    known[found.name] = replace(found, prices={**found.prices, model_id: price})
        self._servers = self._presumed | self._added
        self._via = value("COUNCIL_GATEWAY") or "auto"

    def visible(self) -> list[Endpoint]:
        return list((self._hosted | self._added).values())

    def worth_asking(self) -> list[Endpoint]:
        """Those that have their key, and the usual local servers that were not added."""
        places = {place_of(endpoint.address) for endpoint in self._added.values()}
        return [each for each in self.visible() if each.key or not each.key_env] + [
            each
            for each in self._presumed.values()
            if each.name not in self._added and place_of(each.address) not in places
        ]

    def reseller(self, endpoint: Endpoint) -> Endpoint | None:
        """OpenRouter, if the user has its key and it sells this vendor's models at their price."""
        openrouter = self._hosted["openrouter"]
        return openrouter if openrouter.key and endpoint.vendor in RESOLD_AT_COST else None

    def public(self) -> Endpoint:
        """OpenRouter shows its list to anyone."""
        return replace(self._hosted["openrouter"], key_env=None)

    def named(self, name: str, hosted: bool | None = None) -> Endpoint:
        """`hosted` pins a recorded route to its kind, whatever was added or removed since."""
        endpoint = None if hosted else self._servers.get(name)
        if endpoint is None and hosted is not False:
            endpoint = self._hosted.get(ALIASES.get(name, name))
        if endpoint is None:
            raise CouncilError(
                "NOT_FOUND",
                f"There is no provider named {one_line(name, 80)}.",
                "See `council provider list`, or add it with `council provider add`.",
            )
        endpoint.check()
        return endpoint

    def resolve(self, model: str, via: Gateway | None = None) -> tuple[Endpoint, str]:
        """The provider that serves `model`, and the id that it knows the model by."""
        name, _, model_id = model.partition("/")
        if not (name and model_id.strip() and model.isprintable()):
            raise CouncilError(
                "BAD_MODEL",
                f'"{one_line(model, 200)}" is not a model name.',
                "Write it as provider/model, such as openai/gpt-5; "
                "`council provider list` shows the providers.",
            )
        if name in self._servers:
            return self.named(name), model_id
        vendor, via = ALIASES.get(name.lower(), name.lower()), via or self._default_via()
        direct = self._hosted.get(vendor) if via != "openrouter" else None
        if vendor == "openrouter" or (direct and direct.key):
            return self.named(vendor, hosted=True), model_id
        if via != "direct" and ("openrouter" in self._added or self._hosted["openrouter"].key):
            return self.named("openrouter"), f"{vendor}/{model_id}"
        keys = [*HOSTED[vendor].key_envs] if direct else []
        keys += HOSTED["openrouter"].key_envs if via != "direct" else ()
        ways = [f"set {' or '.join(keys)} (`council key` stores one)"] if keys else []
        if via != "auto":
            ways.append("use --gateway auto")
        if vendor not in HOSTED:
            ways.append(f"add a server with `council provider add {name} --url URL`")
        hint = ", or ".join(ways)
        shown = vendor if "*" in model else model
        raise CouncilError(
            "MISSING_KEY",
            f"There is no key for {shown}{'' if via == 'auto' else f' with the gateway {via}'}.",
            f"{hint[0].upper()}{hint[1:]}.",
        )

    def _default_via(self) -> Gateway:
        if self._via not in get_args(Gateway):
            hint = f"Set it to one of {', '.join(get_args(Gateway))}, or unset it."
            raise CouncilError("BAD_CONFIG", "COUNCIL_GATEWAY names no gateway.", hint)
        return cast(Gateway, self._via)
