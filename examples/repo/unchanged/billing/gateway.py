"""The payment provider's API."""

import os

import httpx

_client = httpx.Client(base_url=os.environ["GATEWAY_URL"], timeout=20)


class Declined(Exception):
    """The provider refused. The message says why."""


def refund(payment_id: str, cents: int, key: str) -> str:
    reply = _client.post(
        f"/payments/{payment_id}/refunds", json={"amount": cents}, headers={"Idempotency-Key": key}
    )
    if reply.status_code == 402:
        raise Declined(reply.json()["message"])
    return reply.raise_for_status().json()["id"]
