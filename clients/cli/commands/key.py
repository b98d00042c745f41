import sys
from getpass import getpass
from typing import Annotated

from cyclopts import App, Parameter

from council.clients.cli.output import Json, emit, note, say, table
from council.clients.hosting.process import run_to_end
from council.inputs.decoding import decode_text
from council.schemas.errors import CouncilError
from council.schemas.setup import KeyList, KeyStored
from council.worker.config.settings import Settings

command = App(
    name="key", help="Store, list or remove provider keys.\n\nExample: council key openrouter"
)
_MOST_BYTES = 20_000


@command.default
def store(
    provider: str | None = None,
    /,
    *extra: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    no_check: bool = False,
    json: Json = False,
) -> None:
    """Store a provider's key, typed unseen or piped in, once that provider accepts it.

    Example: council key openrouter

    Parameters
    ----------
    provider
        openrouter, openai, anthropic, google, deepseek, or a server added with --key-env.
    no_check
        Store it without asking the provider.
    """
    if extra:
        raise CouncilError(
            "BAD_ARGS",
            "This takes one provider, and never the key, which would stay in your shell's history.",
            "Run `council key PROVIDER`, and type or pipe the key. See `council key --help`.",
        )
    if provider is None:
        return list_(json=json)
    stored = enter_key(provider, check=not no_check)
    return emit(stored) if json else show_stored(stored)


@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """Show which providers have a key, and where it comes from.

    Example: council key list
    """
    from council.clients.models.keys import key_rows

    settings = Settings.load()
    listed = KeyList(path=str(settings.keys_path), keys=key_rows(settings))
    if json:
        return emit(listed)
    rows = [[row.provider, row.variable, row.source or "not set"] for row in listed.keys]
    table(["Provider", "Variable", "From"], rows)
    return say(f"The key file is {listed.path}")


@command.command(alias="rm")
def remove(provider: str, /, *, json: Json = False) -> None:
    """Remove a stored key.

    Example: council key remove openai
    """
    from council.clients.models.keys import forget_key

    provider = forget_key(Settings.load(), provider)
    return list_(json=True) if json else say(f"Removed the stored key for {provider}.")


def enter_key(name: str, *, check: bool = True) -> KeyStored:
    from council.clients.models.keys import add_key, keyed_provider

    settings = Settings.load()
    provider = keyed_provider(settings, name)
    if sys.stdin.isatty():
        try:
            typed = getpass(f"Key for {provider} (it will not show): ", sys.stderr)
        except EOFError:
            typed = ""
    else:
        typed = decode_text(sys.stdin.buffer.read(_MOST_BYTES), "The key")
    stored = run_to_end(add_key(settings, provider, typed, check=check))
    for warning in stored.warnings:
        note(warning, style="yellow")
    return stored


def show_stored(stored: KeyStored) -> None:
    left = f", and has {stored.credit.left} left" if stored.credit else ""
    accepted = f"{stored.provider} accepts the key{left}. " if stored.checked else ""
    say(f"{accepted}Stored as {stored.variable} in {stored.path}")
