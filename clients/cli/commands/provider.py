import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter
from pydantic import ValidationError

from council.activities.providers.clouds import CLOUDS, has_list, usual_settings
from council.activities.providers.hosted import HOSTED
from council.activities.providers.local import LOCAL, LocalKind, is_local
from council.clients.cli.output import Json, emit, note, say, table
from council.rules.text.printable import plural
from council.schemas.calls import Wire
from council.schemas.config import CloudKind, ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.providers import ModelInfo, ProviderInfo, ProviderList, ProviderTest
from council.worker.config.editing import add_provider, remove_provider
from council.worker.config.reading import read_config
from council.worker.config.settings import Settings

if TYPE_CHECKING:
    from council.clients.api.council import Council

command = App(
    name="provider",
    help="Add, list, test or remove model servers and company clouds.\n\n"
    "Example: council provider add --preset ollama",
)
_SHOWN_MODELS = 30


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ServerFlags:
    """Each is named as its setting in `ProviderConfig` is."""

    wire: Wire = "openai"
    """The format that it speaks (openai)."""
    key_env: Annotated[str | None, Parameter(metavar="VARIABLE")] = None
    """The environment variable that holds its key."""
    key_command: Annotated[str | None, Parameter(metavar="COMMAND")] = None
    """A command that prints a short-lived token. It runs without a shell, and again as needed."""
    key_seconds: Annotated[float, Parameter(metavar="SECONDS")] = 300
    """The longest that such a token is used (300)."""
    key_header: Annotated[str | None, Parameter(metavar="NAME")] = None
    """The header that carries the key, if it is not the wire's own."""
    headers: Annotated[list[str] | None, Parameter(name="--header", metavar="NAME=VALUE")] = None
    """A header for every request. It can be repeated, as can the next two."""
    header_env: Annotated[list[str] | None, Parameter(metavar="NAME=VARIABLE")] = None
    """A header whose value is in a variable, and is masked as a key is."""
    query_env: Annotated[list[str] | None, Parameter(metavar="NAME=VARIABLE")] = None
    """A query parameter whose value is in a variable."""
    ca_file: Annotated[str | None, Parameter(metavar="FILE")] = None
    """The certificate of a private authority, trusted for this provider alone."""
    region: Annotated[str | None, Parameter(metavar="NAME")] = None
    """Bedrock's region, or Vertex's location."""
    project: Annotated[str | None, Parameter(metavar="ID")] = None
    """The Google Cloud project, for Vertex."""
    profile: Annotated[str | None, Parameter(metavar="NAME")] = None
    """The AWS profile, for Bedrock."""
    deployments: Annotated[
        list[str] | None, Parameter(name="--deployment", metavar="NAME[=MODEL]")
    ] = None
    """A name that it serves, and the model behind it, which gives its price and context."""
    input_price: Annotated[float | None, Parameter(metavar="USD")] = None
    """Dollars for a million input tokens."""
    output_price: Annotated[float | None, Parameter(metavar="USD")] = None
    """Dollars for a million output tokens."""
    context: Annotated[int | None, Parameter(metavar="TOKENS")] = None
    """Its models' context length, so that material which cannot fit is refused."""
    pictures: Annotated[bool | None, Parameter(negative="--no-pictures")] = None
    """Whether its models see pictures, whatever its list says."""


@command.command
def add(
    name: str | None = None,
    /,
    *,
    url: Annotated[str | None, Parameter(metavar="URL")] = None,
    preset: Literal[LocalKind, CloudKind] | None = None,
    flags: ServerFlags = ServerFlags(),
    no_structured_output: bool = False,
    json: Json = False,
) -> None:
    """Add a server or a cloud. Its models are then NAME/model.

    Example: council provider add --preset ollama

    Parameters
    ----------
    url
        Its base URL, with any query.
    preset
        A kind of local server or cloud, whose name and usual address are then the defaults.
        `gateway` is any other server that bills its calls.
    no_structured_output
        Do not send it the JSON Schema of each reply.
    """
    settings, name = Settings.load(), name or preset
    place = {"url": url, "region": flags.region, "project": flags.project}
    cloud = next((kind for kind in CLOUDS if kind == preset), None)
    if cloud:
        place = usual_settings(cloud, place, settings.env)
        usual_key = None if flags.key_command or flags.profile else CLOUDS[cloud].key_env
        flags = replace(flags, key_env=flags.key_env or usual_key)
    elif preset:
        place["url"] = url or LOCAL[preset].url(settings.env)
    if not (name and place["url"]):
        hint = "Give --url URL." if cloud else "Give NAME and --url URL, or a --preset."
        raise CouncilError("BAD_ARGS", "A server needs a name and a URL.", hint)
    if (flags.input_price is None) != (flags.output_price is None):
        raise CouncilError("BAD_ARGS", "Only one price is given.", "Give both prices, or neither.")
    given: dict[str, Any] = {
        **vars(flags),
        **place,
        "cloud": cloud,
        "key_command": None if flags.key_command is None else _words(flags.key_command),
        "headers": _pairs("--header", flags.headers),
        "header_env": _pairs("--header-env", flags.header_env),
        "query_env": _pairs("--query-env", flags.query_env),
        "ca_file": None if flags.ca_file is None else _certificates(flags.ca_file),
        "deployments": _pairs("--deployment", flags.deployments, may_be_bare=True),
        "structured_output": not no_structured_output,
    }
    try:
        provider = ProviderConfig(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "--" + str(fault["loc"][0]).replace("_", "-")
        raise CouncilError("BAD_ARGS", f"{flag} is out of range.", f"{fault['msg']}.") from None
    dropped = _dropped(settings, name, provider)
    replaced = add_provider(settings.config_path, name, provider)
    if dropped:
        note(f"{name} no longer has: {dropped}. To keep a setting, give it again.", style="yellow")
    if json:
        return list_(json=True)
    verb = "Replaced" if replaced else "Added"
    say(f"{verb} {name} at {provider.url}. Its models are {name}/<model>.")
    _advise(name, provider, settings)
    return say(f"See them with: council provider test {name}")


def _dropped(settings: Settings, name: str, provider: ProviderConfig) -> str:
    """The settings that replacing it takes away. Only figures are quoted, which hold no key."""
    try:
        was = read_config(settings.config_path).providers[name].model_dump(exclude_defaults=True)
    except (KeyError, CouncilError):  # a faulty entry may be replaced
        return ""
    kept = provider.model_dump(exclude_defaults=True)
    gone = {key: value for key, value in was.items() if key not in kept}
    return ", ".join(f"{k} = {v}" if type(v) in (int, float) else k for k, v in gone.items())


def _pairs(flag: str, given: list[str] | None, *, may_be_bare: bool = False) -> dict[str, str]:
    """An error quotes none of them, since one may hold a key."""
    pairs: dict[str, str] = {}
    for each in given or ():
        name, equals, value = (part.strip(" ") for part in each.partition("="))
        if not (equals or may_be_bare):
            raise CouncilError("BAD_ARGS", f"{flag} has no = in it.", "Write it as NAME=VALUE.")
        if name in pairs:
            raise CouncilError("BAD_ARGS", f"{flag} gives one name twice.", "Give each once.")
        pairs[name] = value if equals else name
    return pairs


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError:
        hint = "Quote its arguments as a shell would."
        raise CouncilError("BAD_ARGS", "--key-command has a quote with no end.", hint) from None
    # It will not run in this folder, and no shell will expand a ~.
    words = [_whole_path(word) if word.startswith(("./", "../", "~/")) else word for word in words]
    if words and Path(words[0]).name != words[0] and "=" not in words[0]:
        words[0] = _whole_path(words[0])
    return words


def _whole_path(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path's raises on an unknown ~user)


def _certificates(path: str) -> str:
    from council.activities.providers.certificates import trusting

    trusting(whole := _whole_path(path))
    return whole


def _advise(name: str, provider: ProviderConfig, settings: Settings) -> None:
    """Says what its calls will count as, and what it still lacks."""
    from council.activities.providers.endpoints import Directory
    from council.activities.providers.pricing import completed

    directory = Directory({name: provider}, settings.env, settings.config().prices)
    endpoint = next(each for each in directory.visible() if each.config)
    for each in provider.deployments:
        say(f"  {name}/{each}{_facts(completed(endpoint, ModelInfo(id=each)))}")
    if not (provider.deployments or has_list(provider)):
        say("It has no list of its models. Name yours with --deployment NAME[=MODEL].")
    if not (provider.is_cloud or provider.has_rates or is_local(provider)):
        say("Unless its list prices them, its calls count as free. If not, use --preset gateway.")
    for vendor, hosted in HOSTED.items():
        if provider.key_env in hosted.key_envs and vendor != name:
            say(f"{vendor} is sent {provider.key_env} too. For another key, name another variable.")
    try:
        endpoint.check()
    except CouncilError as error:
        lacks_key = provider.key_env and not (endpoint.key or endpoint.source or endpoint.values)
        say(f"Store its key with: council key {name}" if lacks_key else str(error))
    else:
        if endpoint.info.signs_in_with:
            say(f"It signs in with: {endpoint.info.signs_in_with}")


def _facts(model: ModelInfo) -> str:
    price = model.price
    rates = f"up to ${price.input:g} in and ${price.output:g} out a million" if price else None
    context = f"a context of {model.context:,}" if model.context else None
    unpriced = "no known price (name its model, or give one)"
    return f": {rates or unpriced}, {context or 'no known context (give --context)'}"


@command.command(name="list")
def list_(*, json: Json = False) -> None:
    """List the providers, and whether each has its key.

    Example: council provider list
    """
    from council.clients.cli.council import with_council

    async def providers(council: "Council") -> ProviderList:
        return ProviderList(providers=council.session.gateway.providers())

    listed = with_council(providers)
    if json:
        return emit(listed)
    rows = [[each.name, each.wire, _key_of(each), each.url] for each in listed.providers]
    return table(["Name", "Wire", "Key", "URL"], rows)


def _key_of(provider: ProviderInfo) -> str:
    state = "set" if provider.key_set else "not set"
    return f"{provider.key_env} ({state})" if provider.key_env else provider.signs_in_with or "none"


@command.command
def test(name: str, /, *, json: Json = False) -> None:
    """Check that a provider answers, and show its models. It calls none of them.

    Example: council provider test ollama
    """
    from council.clients.cli.council import with_council

    models = with_council(lambda council: council.session.gateway.models(name))
    if json:
        return emit(ProviderTest(provider=name, models=models))
    config = Settings.load().config().providers.get(name)
    if has_list(config):
        say(f"{name} answers, and lists {plural(len(models), 'model')}.")
    else:
        named = plural(len(models), "deployment")
        say(f"{name} has its credentials. It has no list, so only a call can try your {named}.")
    for model in models[:_SHOWN_MODELS]:
        say(f"  {name}/{model.id}{_facts(model) if config and config.is_cloud else ''}")
    return say("  … --json shows them all.") if len(models) > _SHOWN_MODELS else None


@command.command(alias="rm")
def remove(name: str, /, *, json: Json = False) -> None:
    """Remove a server that was added.

    Example: council provider remove ollama
    """
    remove_provider(Settings.load().config_path, name)
    return list_(json=True) if json else say(f"Removed {name}.")
