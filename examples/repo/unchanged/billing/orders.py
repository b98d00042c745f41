"""Orders, as billing sees them."""

from dataclasses import dataclass


@dataclass
class Order:
    id: str
    email: str
    payment_id: str
    paid_cents: int
    refunded_cents: int = 0
    status: str = "paid"
