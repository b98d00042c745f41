"""Chooses where a provider's tokens come from, and gets a cloud's from its maker's library.

Each library is imported only when it is needed. It is asked afresh each time, so that a login
that the user has renewed is found.
"""

import threading
import time
from collections.abc import Mapping
from datetime import UTC
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import httpx

from council.activities.providers.clouds import cloud_of, is_bedrock_runtime
from council.activities.providers.masking import remember
from council.activities.providers.tokens import (
    EARLY_SECONDS,
    SignInError,
    Token,
    TokenSource,
    fetch_seconds,
)
from council.schemas.config import ProviderConfig

_AZURE_SCOPE = "https://ai.azure.com/.default"
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_AWS_SECONDS = 300.0  # botocore renews credentials that have under ten minutes left
# As they load, these libraries change the filters of warnings, and can undo each other's changes.
_importing = threading.Lock()


def token_source(name: str, config: ProviderConfig, env: Mapping[str, str]) -> TokenSource | None:
    """None if the provider has a key, must have one, or needs none."""
    seconds, cloud = fetch_seconds(env), cloud_of(config)
    if command := config.key_command:
        from council.activities.providers.key_command import run_key_command

        return TokenSource(
            partial(run_key_command, command, env, config.key_seconds, seconds),
            f"The key command of {name} ({Path(command[0]).name})",
            "Run the key command yourself, in your home folder: it must print a token that "
            f"{name} accepts, and nothing else.",
            seconds,
        )
    if not (cloud and cloud.library and config.key_env in (None, cloud.key_env)):
        return None
    if env.get(config.key_env or "", "").strip():
        return None
    fetch = partial(_LOGINS[config.cloud or ""], config)
    what = f"Signing in to {name} with {cloud.library.name}"
    return TokenSource(fetch, what, cloud.library.remedy, seconds)


def _azure(_: ProviderConfig) -> Token:
    with _importing:
        from azure.identity import DefaultAzureCredential

    with DefaultAzureCredential() as credential:
        token = credential.get_token(_AZURE_SCOPE)
    return Token(token.token, token.expires_on - EARLY_SECONDS)


def _google(_: ProviderConfig) -> Token:
    with _importing:
        import google.auth
        from google.auth.transport.requests import Request

    request = Request()
    credentials: Any = google.auth.default([_GOOGLE_SCOPE], request)[0]
    credentials.refresh(request)
    expiry, payer = credentials.expiry, credentials.quota_project_id
    ends = expiry.replace(tzinfo=UTC).timestamp() if expiry else float("inf")
    headers = {"x-goog-user-project": payer} if payer else {}
    return Token(credentials.token, ends - EARLY_SECONDS, headers)


def _aws(config: ProviderConfig) -> Token:
    with _importing:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.session import Session

    found = Session(profile=config.profile).get_credentials()
    if found is None:
        raise SignInError("it found no credentials")
    frozen = found.get_frozen_credentials()
    remember(frozen.access_key, frozen.token or "")
    service = "bedrock" if is_bedrock_runtime(config) else "bedrock-mantle"

    def sign(url: httpx.URL, headers: dict[str, str], body: bytes | None) -> dict[str, str]:
        headers = headers | {"x-amz-content-sha256": sha256(body or b"").hexdigest()}
        request = AWSRequest("GET" if body is None else "POST", str(url), headers, body)
        SigV4Auth(frozen, service, config.region).add_auth(request)
        return dict(request.headers.items())

    return Token(frozen.secret_key, time.time() + _AWS_SECONDS, signer=sign)


_LOGINS = {"azure": _azure, "vertex": _google, "bedrock": _aws}
