"""Company clouds and gateways: where each usually is, and how people sign in to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from council.schemas.config import CloudKind, ProviderConfig


@dataclass(frozen=True)
class Library:
    """A maker's own, which finds its usual credentials. It is the extra of the cloud's name."""

    name: str
    modules: tuple[str, ...]
    remedy: str

    @property
    def is_installed(self) -> bool:
        try:
            return all(map(find_spec, self.modules))
        except ImportError:  # of the package that would hold it
            return False


@dataclass(frozen=True)
class Cloud:
    key_env: str | None = None
    """Its usual variable. While that is not set, the library signs in, or nothing does."""
    library: Library | None = None
    price_table: str | None = None
    """Its id in genai-prices."""
    real_names: bool = False
    """Its models go by their makers' names, and not by names that a customer chose."""


CLOUDS: dict[CloudKind, Cloud] = {
    "azure": Cloud(
        "AZURE_OPENAI_API_KEY",
        Library(
            "azure-identity",
            ("azure.identity",),
            "Sign in with `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and "
            "AZURE_CLIENT_SECRET. The account needs the role Cognitive Services OpenAI User.",
        ),
        price_table="azure",
    ),
    "bedrock": Cloud(
        "AWS_BEARER_TOKEN_BEDROCK",
        Library(
            "botocore",
            ("botocore",),
            "Sign in with `aws sso login`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK. "
            "The account needs access to the model in this region.",
        ),
        price_table="aws",
        real_names=True,
    ),
    "vertex": Cloud(
        library=Library(
            "google-auth",
            ("google.auth", "requests"),
            "Sign in with `gcloud auth application-default login`, or set "
            "GOOGLE_APPLICATION_CREDENTIALS. The account needs the role roles/aiplatform.user.",
        ),
        price_table="google",
        real_names=True,
    ),
    "litellm": Cloud("LITELLM_PROXY_API_KEY"),
    "gateway": Cloud(),
}

_BEDROCK_HOST = re.compile(
    r"(?:^|\.)bedrock-(mantle|runtime)(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\."
)


def cloud_of(config: ProviderConfig | None) -> Cloud | None:
    return CLOUDS[config.cloud or "gateway"] if config and config.is_cloud else None


def usual_settings(
    kind: CloudKind, given: Mapping[str, str | None], env: Mapping[str, str]
) -> dict[str, str | None]:
    """`url`, `region` and `project`: as given, else as the maker's SDK would find them."""

    def first(setting: str, *variables: str) -> str | None:
        values = [given.get(setting), *(env.get(name, "").strip() for name in variables)]
        return next(filter(None, values), None)

    url, region, project = first("url"), first("region"), first("project")
    if kind == "azure":
        url = first("url", "AZURE_OPENAI_ENDPOINT")
    elif kind == "litellm":
        url = first("url", "LITELLM_PROXY_API_BASE") or "http://127.0.0.1:4000"
    elif kind == "bedrock":
        host = _BEDROCK_HOST.search((url or "").partition("//")[2])
        region = region or (
            host[2] if host else first("region", "AWS_REGION", "AWS_DEFAULT_REGION")
        )
        url = url or f"https://bedrock-mantle.{region}.api.aws"
    elif kind == "vertex":
        project = first("project", "GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
        region = first("region", "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global"
        url = url or f"https://{_vertex_host(region)}"
    return {"url": url, "region": region, "project": project}


def is_bedrock_runtime(config: ProviderConfig) -> bool:
    """Of Bedrock's two endpoints, the one that is not Mantle."""
    host = _BEDROCK_HOST.search(urlsplit(config.url).hostname or "")
    return bool(host and host[1] == "runtime")


def has_list(config: ProviderConfig | None) -> bool:
    """Azure's list is of the models that could be deployed, so it does not count."""
    if config and config.cloud == "bedrock":
        return not is_bedrock_runtime(config)
    return not (config and config.cloud in ("azure", "vertex"))


def makers_name(model: str) -> str:
    """Without a vendor's prefix, or Bedrock's: us.anthropic.claude-opus-5 is claude-opus-5."""
    return re.sub(r"^([a-z-]+\.)+", "", model.rpartition("/")[2])


def _vertex_host(region: str) -> str:
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return f"{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com"
