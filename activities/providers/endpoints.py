"""Where each provider is, how to sign in to it, and which one a model name means."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self, cast, get_args

import httpx

from council.activities.providers.clouds import Cloud, cloud_of
from council.activities.providers.hosted import (
    HOSTED,
    RESOLD_AT_COST,
    WORKSPACE_ENV,
    provider_named,
    vendor_of,
)
from council.activities.providers.local import LOCAL, place_of, usual_servers
from council.activities.providers.sign_in import token_source
from council.activities.providers.tokens import Token, TokenSource
from council.rules.text.printable import one_line
from council.schemas.calls import Wire
from council.schemas.config import ModelPrice, ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.providers import ProviderInfo
from council.schemas.requests import Gateway

# Anthropic's current version, and the one that other servers imitate.
ANTHROPIC_VERSION = "2026-10-21"
_IMITATED_VERSION = "2023-06-01"
_PASTED_PATH = re.compile(r"/(chat/completions|responses|messages)$")
_VERSION = re.compile(r"/v1(beta|alpha)?$")
# What people paste after a cloud's own address, from its portal or an SDK's example.
_CLOUD_PATH = re.compile(r"(/(openai|anthropic))?(/v1(beta1)?)?(/deployments/.*|/projects/.*)?$")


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
    values: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """Of the variables that its headers and its query name."""
    source: TokenSource | None = field(default=None, repr=False, compare=False)
    token: Token | None = field(default=None, repr=False, compare=False)
    """From `source`, once it is `signed_in`."""

    @property
    def cloud(self) -> Cloud | None:
        return cloud_of(self.config)

    @property
    def ca_file(self) -> str | None:
        return self.config.ca_file if self.config else None

    @property
    def is_dated(self) -> bool:
        """Azure's older API, which has its version in the query and deployments in the path."""
        base = self._base
        return self._kind == "azure" and "api-version" in base.params and "/v1" not in base.path

    @property
    def vendor(self) -> str | None:
        """Whose own rules apply. An added provider is no vendor, whatever its name."""
        return None if self.config else self.name

    @property
    def info(self) -> ProviderInfo:
        unset = next((variable for variable, value in self.values.items() if not value), None)
        return ProviderInfo(
            name=self.name,
            url=re.sub(r"^(\w+://)?.*@", r"\1", self.address, flags=re.S).partition("?")[0],
            wire=self.wire,
            hosted=self.config is None,
            key_env=unset or (self.key_env if self.key or self._needs_key else None),
            key_set=bool(self.key) and not unset,
            signs_in_with=self._signs_in_with,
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
        if self.source:
            return self.source.remedy
        if not self.key_env and self.values:
            return f"Check the value of {' and '.join(self.values)}."
        if self.key_env:
            return (
                f"Set {self.key_env} to a valid key, or store one with `council key {self.name}`."
            )
        return f"Add {self.name} again as before, with --key-env naming its key's variable."

    def check(self) -> None:
        """Refuse an endpoint that no request could be sent to."""
        if self._needs_key and not self.key:
            raise CouncilError("MISSING_KEY", f"There is no key for {self.name}.", self.key_remedy)
        if not (self.key.isascii() and self.key.isprintable()):
            message = f"The key for {self.name} holds a line break or a character outside ASCII."
            raise CouncilError("MISSING_KEY", message, self.key_remedy)
        if not (self.workspace.isascii() and self.workspace.isprintable()):
            message = f"{WORKSPACE_ENV} holds a line break or a character outside ASCII."
            raise CouncilError("BAD_CONFIG", message, "Correct it, or unset it.")
        for variable, value in self.values.items():
            if not (value and value.isascii() and value.isprintable()):
                what = "holds a line break or a character outside ASCII" if value else "is not set"
                hint = f"Set {variable} in the environment, or in the file of `council key list`."
                raise CouncilError("MISSING_KEY", f"{variable}, for {self.name}, {what}.", hint)
        library = self.cloud.library if self.cloud else None
        if library and self._signs_in_with == library.name and not library.is_installed:
            other = f"set {self.key_env}" if self.key_env else "give it a --key-command"
            raise CouncilError(
                "MISSING_KEY",
                f"{self.name} signs in with {library.name}, which is not installed.",
                f"Install the extra with pip install 'durable-council[{self._kind}]', or {other}.",
            )
        _ = self._base

    async def signed_in(self) -> Self:
        """With a token, if it needs one. The message of an error is not masked yet."""
        return replace(self, token=await self.source.token()) if self.source else self

    async def signed_in_again(self, status: int | None) -> Self | None:
        """After a refusal: with another token, if the token may be to blame and there is one."""
        if not (self.source and self.token):
            return None
        if status != 401 and not (status == 403 and self.token.signer):  # as AWS says "expired"
            return None
        token = await self.source.token(refused=self.token)
        return None if token.secret == self.token.secret else replace(self, token=token)

    def url(self, path: str, under: str = "") -> httpx.URL:
        """`under` is where Bedrock keeps a wire."""
        base = self._base
        url = _with_path(base, self._root(base.path.rstrip("/"), under) + path)
        named = self.config.query_env if self.config else {}
        query = {name: self.values[variable] for name, variable in named.items()}
        return url.copy_merge_params(query) if query else url

    def headers(self, url: httpx.URL, body: bytes | None = None) -> dict[str, str]:
        """For a POST of `body`, or a GET without one."""
        headers = {"user-agent": "durable-council", "accept-encoding": "identity"}
        if body is not None:
            headers["content-type"] = "application/json"
        if self._base.userinfo:
            login = f"{self._base.username}:{self._base.password}"
            headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        if self.wire == "anthropic" and self._kind != "vertex":  # which has it in the body
            is_current = not self.config or self._kind == "bedrock"
            headers["anthropic-version"] = ANTHROPIC_VERSION if is_current else _IMITATED_VERSION
        if self.workspace:
            headers["anthropic-workspace-id"] = self.workspace
        token = self.token
        if key := self.key or (token.secret if token and not token.signer else ""):
            headers |= self._key_headers(key)
        if token:
            headers |= token.headers
        if config := self.config:
            headers |= {name.lower(): value.strip() for name, value in config.headers.items()}
            headers |= {name.lower(): self.values[var] for name, var in config.header_env.items()}
        return token.signer(url, headers, body) if token and token.signer else headers

    def _key_headers(self, key: str) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {key}"}
        if self.config and self.config.key_header:
            name = self.config.key_header.lower()
            return bearer if name == "authorization" else {name: key}
        if self.is_dated and not self.token:
            return {"api-key": key}
        if (
            self.wire in ("openai", "responses")
            or self.token
            or self._kind in ("bedrock", "vertex")
        ):
            return bearer
        if self.wire == "gemini":
            return {"x-goog-api-key": key}
        # Some imitations read only the first.
        return (bearer if self.config and not self._base.userinfo else {}) | {"x-api-key": key}

    @property
    def _kind(self) -> str | None:
        return self.config.cloud if self.config else None

    @property
    def _needs_key(self) -> bool:
        return bool(self.key_env) and not (self.cloud and self.key_env == self.cloud.key_env)

    @property
    def _signs_in_with(self) -> str | None:
        if not (self.source and self.config and self.cloud):
            return None
        library = None if self.config.key_command else self.cloud.library
        return library.name if library else "key command"

    @cached_property
    def _base(self) -> httpx.URL:
        try:
            url = _parsed(self.address)
            if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
                return url
        except (httpx.InvalidURL, ValueError):
            pass
        message = f"The URL of {self.name} is not a valid http:// or https:// address."
        raise CouncilError("BAD_CONFIG", message, self.url_remedy)

    def _root(self, path: str, under: str) -> str:
        """People give a base URL with its version, without it, or as the whole chat path."""
        root = _PASTED_PATH.sub("", path)
        if self._kind in ("bedrock", "vertex"):
            return f"{_CLOUD_PATH.sub('', root, count=1)}{under}/v1"
        if self.wire in ("openai", "responses"):
            if self._kind == "azure":
                return (
                    f"{_CLOUD_PATH.sub('', root, count=1)}/openai{'' if self.is_dated else '/v1'}"
                )
            return root if path or self.vendor == "deepseek" else "/v1"
        if _VERSION.search(root):
            return root
        return root + ("/v1" if self.wire == "anthropic" else "/v1beta")


# Every call needs both, and httpx is slow to parse.
_parsed = lru_cache(maxsize=64)(httpx.URL)


@lru_cache(maxsize=256)
def _with_path(base: httpx.URL, path: str) -> httpx.URL:
    return base.copy_with(path=path, userinfo=b"")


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
                "gemini" if config.cloud == "vertex" else config.wire,
                config.url.strip(),
                value(config.key_env) if config.key_env else "",
                config.key_env,
                config,
                values={variable: value(variable) for variable in config.variables},
                source=token_source(name, config, env),
            )
            for name, config in added.items()
        }
        self._presumed = {
            name: Endpoint(name, "openai", url, "", None, ProviderConfig(url=url), presumed=True)
            for name, url in usual_servers(env).items()
        }
        for model, price in prices.items():
            typed, _, model_id = model.partition("/")
            name = provider_named(typed, added)
            for known in (self._hosted, self._added, self._presumed):
                if found := known.get(name):
                    known[name] = replace(found, prices={**found.prices, model_id: price})
        self._servers = self._presumed | self._added
        self._via = value("COUNCIL_GATEWAY") or "auto"

    def visible(self) -> list[Endpoint]:
        return list((self._hosted | self._added).values())

    def worth_asking(self) -> list[Endpoint]:
        """Those that have their key, and the usual local servers that were not added."""
        places = {place_of(endpoint.address) for endpoint in self._added.values()}
        return [each for each in self.visible() if each.info.key_set or not each.info.key_env] + [
            each
            for each in self._presumed.values()
            if each.name not in self._added and place_of(each.address) not in places
        ]

    def reseller(self, endpoint: Endpoint) -> Endpoint | None:
        """OpenRouter, if the user has its key and it sells this vendor's models at their price."""
        openrouter = self._hosted["openrouter"]
        if not (openrouter.key and endpoint.vendor in RESOLD_AT_COST):
            return None
        own = self._added.get("openrouter", openrouter)  # whose key this may be
        is_same_server = place_of(own.address) == place_of(openrouter.address)
        return openrouter if is_same_server else self.public()

    def public(self) -> Endpoint:
        """OpenRouter shows its list to anyone."""
        return replace(self._hosted["openrouter"], key="", key_env=None)

    def named(self, name: str, hosted: bool | None = None) -> Endpoint:
        """`hosted` pins a recorded route to its kind, whatever was added or removed since."""
        routed = provider_named(name, self._servers) if hosted is None else name
        endpoint = None if hosted else self._servers.get(routed)
        if endpoint is None and hosted is not False:
            endpoint = self._hosted.get(routed)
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
        if (own := provider_named(name, self._servers)) in self._servers:
            return self.named(own, hosted=False), model_id
        vendor, via = vendor_of(name), via or self._default_via()
        add = f"add a server with `council provider add {name} --url URL`"
        if vendor in LOCAL:  # whoever names one means the material to stay at home
            message = f"No server named {vendor} is set up or looked for here."
            raise CouncilError("MISSING_KEY", message, f"To use one, {add}.")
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
            ways.append(add)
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
