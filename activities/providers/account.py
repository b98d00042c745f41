"""Asks a provider whether it takes a key, and what credit is left. No model is called."""

from dataclasses import replace

from council.activities.providers import loose
from council.activities.providers.complaints import may_pass
from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.listing import Refused, fetch_json
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.providers import Credit


async def credit(endpoint: Endpoint, connections: Connections) -> Credit | None:
    """None where the provider does not tell. The message of an error is not masked yet."""
    if endpoint.vendor == "openrouter":
        return await _openrouter(endpoint, connections)
    if endpoint.vendor == "deepseek":
        page = await _optional(endpoint, connections, "/user/balance")
        amounts = [
            f"{loose.number(b.get('total_balance')) or 0:.2f} {loose.string(b.get('currency'))}"
            for b in loose.mappings(page.get("balance_infos"))
        ]
        if amounts:
            left = one_line(" and ".join(amounts), 80)
            return Credit(left=left, exhausted=page.get("is_available") is False)
    return None


async def check_list_is_private(endpoint: Endpoint, connections: Connections) -> None:
    """Else it proves no key, as with llama.cpp."""
    try:
        await fetch_json(replace(endpoint, key=""), connections, "/models")
    except Refused as refused:
        if may_pass(refused.status):
            raise
        if refused.status != 401:  # a server with no list says the same to everyone
            await fetch_json(endpoint, connections, "/models")
        return
    raise CouncilError(
        "PROVIDER_FAILED",
        f"{endpoint.name} shows its models to anyone, so only a call can try its key.",
        f"Try one: council ask Hello --model {endpoint.name}/MODEL",
    )


async def _openrouter(endpoint: Endpoint, connections: Connections) -> Credit | None:
    """Its model list is public, so only /key shows whether the key is good."""
    key = loose.mapping(loose.mapping(await fetch_json(endpoint, connections, "/key")).get("data"))
    account = loose.mapping((await _optional(endpoint, connections, "/credits")).get("data"))
    amounts = []
    if isinstance(key.get("limit_remaining"), int | float):
        amounts.append(loose.number(key["limit_remaining"]) or 0)
    if (bought := loose.number(account.get("total_credits"))) is not None:
        amounts.append(max(0, bought - (loose.number(account.get("total_usage")) or 0)))
    return Credit(left=f"{min(amounts):.2f} USD", exhausted=not min(amounts)) if amounts else None


async def _optional(endpoint: Endpoint, connections: Connections, path: str) -> dict[str, object]:
    """A good key may still be refused here."""
    try:
        return loose.mapping(await fetch_json(endpoint, connections, path))
    except CouncilError:
        return {}
