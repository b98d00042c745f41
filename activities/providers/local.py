"""Model servers that people run themselves, and where each usually listens."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from council.schemas.config import ProviderConfig

LocalKind = Literal["ollama", "lmstudio", "vllm", "llamacpp"]


@dataclass(frozen=True)
class Local:
    url_env: str
    port: int

    def url(self, env: Mapping[str, str]) -> str:
        """As Ollama reads OLLAMA_HOST: the scheme, the host and the port may each be left out."""
        address = env.get(self.url_env, "").strip().strip("\"'").rstrip("/")
        if "://" not in address:
            place, slash, path = address.partition("/")
            place = f"[{place}]" if place.count(":") > 1 and "[" not in place else place
            if ":" not in place.rpartition("]")[2]:
                place += f":{self.port}"
            address = f"http://{'127.0.0.1' * place.startswith(':')}{place}{slash}{path}"
        return address.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")


LOCAL: dict[str, Local] = {
    "ollama": Local("OLLAMA_HOST", 11434),
    "lmstudio": Local("LMSTUDIO_BASE_URL", 1234),
    "vllm": Local("VLLM_BASE_URL", 8000),
    "llamacpp": Local("LLAMACPP_BASE_URL", 9931),
    "llamacpp-8080": Local("LLAMACPP_BASE_URL", 8080),  # the port of older builds
}


def usual_servers(env: Mapping[str, str]) -> dict[str, str]:
    """The URLs that are worth a look, by name."""
    if env.get("COUNCIL_DISCOVER", "").strip().lower() in ("0", "false", "no", "off"):
        return {}
    names: dict[str, str] = {}
    for name, local in LOCAL.items():
        names.setdefault(local.url(env), name)
    return {name: url for url, name in names.items()}


def place_of(url: str) -> str:
    """The same for the usual spellings of one server's address."""
    return url.removesuffix("/").removesuffix("/v1").replace("//localhost", "//127.0.0.1")


def is_local(config: ProviderConfig | None) -> bool:
    """A gateway on this machine still passes the material on."""
    return config is not None and not config.is_cloud and is_nearby(config.url.strip())


def is_nearby(url: str) -> bool:
    """On this machine or a private network, by the look of its address."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return False
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal"))
