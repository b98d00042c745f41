from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter
from pydantic import ValidationError

from council.activities.providers.local import LOCAL, LocalKind
from council.clients.cli.output import Json, emit, say, table
from council.rules.text.printable import plural
from council.schemas.calls import Wire
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.providers import ProviderInfo, ProviderList, ProviderTest
from council.worker.config.editing import add_provider, remove_provider
from council.worker.config.settings import Settings

if TYPE_CHECKING:
    from council.clients.api.council import Council

command = App(
    name="provider",
    help="Add, list, test or remove model servers.\n\n"
    "Example: council provider add --preset ollama",
)
_SHOWN_MODELS = 30


@command.command
def add(
    name: str | None = None,
    /,
    *,
    url: Annotated[str | None, Parameter(metavar="URL")] = None,
    preset: LocalKind | None = None,
    wire: Wire = "openai",
    key_env: Annotated[str | None, Parameter(metavar="VARIABLE")] = None,
    input_price: Annotated[float | None, Parameter(metavar="USD")] = None,
    output_price: Annotated[float | None, Parameter(metavar="USD")] = None,
    context: Annotated[int | None, Parameter(metavar="TOKENS")] = None,
    no_structured_output: bool = False,
    json: Json = False,
) -> None:
    """Add a server. Its models are then NAME/model, and cost nothing unless it is priced.

    Example: council provider add --preset ollama

    Parameters
    ----------
    url
        Its base URL.
    preset
        A kind of local server, whose name and usual address are then the defaults.
    wire
        The format that it speaks (openai).
    key_env
        The environment variable that holds its key.
    input_price
        Dollars for a million input tokens.
    output_price
        Dollars for a million output tokens.
    context
        Its models' context length, so that material which cannot fit is refused.
    no_structured_output
        Do not send it the JSON Schema of each reply.
    """
    settings, name = Settings.load(), name or preset
    url = url or (preset and LOCAL[preset].url(settings.env))
    if not (name and url):
        hint = "Give NAME and --url URL, or --preset for a local server."
        raise CouncilError("BAD_ARGS", "A server needs a name and a URL.", hint)
    if (input_price is None) != (output_price is None):
        raise CouncilError("BAD_ARGS", "Only one price is given.", "Give both prices, or neither.")
    try:
        provider = ProviderConfig(
            url=url,
            wire=wire,
            key_env=key_env,
            input_price=input_price,
            output_price=output_price,
            context=context,
            structured_output=not no_structured_output,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "--" + str(fault["loc"][0]).replace("_", "-")
        raise CouncilError("BAD_ARGS", f"{flag} is out of range.", f"{fault['msg']}.") from None
    replaced = add_provider(settings.config_path, name, provider)
    if json:
        return list_(json=True)
    say(f"{'Replaced' if replaced else 'Added'} {name} at {url}. Its models are {name}/<model>.")
    if key_env and not settings.env.get(key_env):
        say(f"Store its key with: council key {name}")
    return say(f"See them with: council provider test {name}")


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
    return f"{provider.key_env} ({state})" if provider.key_env else "none"


@command.command
def test(name: str, /, *, json: Json = False) -> None:
    """Check that a provider answers, and show its models. It calls none of them.

    Example: council provider test ollama
    """
    from council.clients.cli.council import with_council

    models = with_council(lambda council: council.session.gateway.models(name))
    if json:
        return emit(ProviderTest(provider=name, models=models))
    say(f"{name} answers, and lists {plural(len(models), 'model')}.")
    for model in models[:_SHOWN_MODELS]:
        say(f"  {name}/{model.id}")
    return say("  … --json shows them all.") if len(models) > _SHOWN_MODELS else None


@command.command(alias="rm")
def remove(name: str, /, *, json: Json = False) -> None:
    """Remove a server that was added.

    Example: council provider remove ollama
    """
    remove_provider(Settings.load().config_path, name)
    return list_(json=True) if json else say(f"Removed {name}.")
