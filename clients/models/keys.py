"""Checks a key with its provider, then stores it."""

import re

from council.activities.providers.gateway import Gateway
from council.activities.providers.hosted import HOSTED, provider_named
from council.schemas.errors import CouncilError
from council.schemas.setup import KeyRow, KeyStored
from council.worker.config.keys import remove_keys, store_key
from council.worker.config.settings import Settings


def key_variables(settings: Settings) -> dict[str, tuple[str, ...]]:
    """By provider. The first that is set wins, and a stored key goes into the last."""
    variables = {name: hosted.key_envs for name, hosted in HOSTED.items()}
    for name, added in settings.config().providers.items():
        variables[name] = (added.key_env,) if added.key_env else ()
    return {name: names for name, names in variables.items() if names}


def key_rows(settings: Settings) -> list[KeyRow]:
    rows = []
    for provider, variables in key_variables(settings).items():
        name = next((v for v in variables if settings.env.get(v, "").strip()), None)
        row = KeyRow(provider=provider, variable=name or variables[-1], source=None)
        source = "file" if name in settings.stored else "environment"
        rows.append(row.model_copy(update={"source": source}) if name else row)
    return rows


def keyed_provider(settings: Settings, name: str) -> str:
    known = key_variables(settings)
    if (provider := provider_named(name, settings.config().providers)) in known:
        return provider
    raise CouncilError(
        "NOT_FOUND",
        "That is not a provider that takes a key.",  # not quoted, in case it is the key itself
        f"Name one of {', '.join(known)}, or add a server with `council provider add --key-env`.",
    )


async def add_key(settings: Settings, name: str, typed: str, *, check: bool = True) -> KeyStored:
    """A key that its provider refuses is not stored, and leaves the old one in place."""
    provider = keyed_provider(settings, name)
    *outranking, variable = variables = key_variables(settings)[provider]
    key, credit, warnings = _cleaned(typed, variables), None, []
    if check:
        env = {**settings.env, **dict.fromkeys(variables, key)}
        gateway = Gateway(settings.config().providers, env)
        try:
            credit = await gateway.check_key(provider)
        except CouncilError as error:
            if error.code == "MISSING_KEY":
                hint = "It was not stored. Copy it again; --no-check stores it all the same."
                raise CouncilError(error.code, error.message, hint) from None
            check = False
            warnings.append(f"The key could not be checked. {error.message}")
        finally:
            await gateway.aclose()
    store_key(settings.keys_path, variable, key)
    if outranking:
        remove_keys(settings.keys_path, set(outranking))
    warnings += [
        f"{each} is set to another key in your environment, and that one wins."
        for each in variables
        if each not in settings.stored and settings.env.get(each, "").strip() not in ("", key)
    ]
    return KeyStored(
        provider=provider,
        variable=variable,
        path=str(settings.keys_path),
        checked=check,
        credit=credit,
        warnings=warnings,
    )


def forget_key(settings: Settings, name: str) -> str:
    provider = keyed_provider(settings, name)
    if not remove_keys(settings.keys_path, set(key_variables(settings)[provider])):
        raise CouncilError(
            "NOT_FOUND",
            f"No key for {provider} is stored.",
            "`council key list` shows where each key comes from.",
        )
    return provider


def _cleaned(typed: str, variables: tuple[str, ...]) -> str:
    """People paste a key with its quotes, or with the whole line that sets it."""
    key = re.sub(rf"^(export\s+)?({'|'.join(variables)})\s*=\s*", "", typed.strip()).strip("\"'")
    if not re.fullmatch(r"[!-~]{1,4096}", key):
        fault = "holds a space, a line break or a character outside ASCII" if key else "is empty"
        raise CouncilError("BAD_INPUT", f"The key {fault}.", "Copy it again. Nothing was stored.")
    return key
