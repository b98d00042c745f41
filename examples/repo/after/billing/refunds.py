"""Refunds, whole or in part."""

from dataclasses import dataclass

from billing import gateway
from billing.orders import Order


@dataclass(frozen=True)
class RefundRequest:
    cents: int
    key: str
    """The provider pays one refund for each key."""

    def __post_init__(self) -> None:
        if self.cents <= 0:
            raise ValueError("A refund must be above zero.")


def refundable(order: Order) -> int:
    """How many cents can still be paid back."""
    if order.status == "charged-back":
        return 0
    return order.paid_cents - order.refunded_cents


def describe(order: Order) -> str:
    """One line for the support desk."""
    if not order.refunded_cents:
        return "Not refunded"
    return f"{order.refunded_cents / 100:.2f} of {order.paid_cents / 100:.2f} refunded"


@dataclass(frozen=True)
class RefundResult:
    paid: bool
    reason: str = ""


def issue_refund(order: Order, request: RefundRequest) -> RefundResult:
    if request.cents > refundable(order):
        return RefundResult(paid=False, reason="That is more than is left to refund.")
    try:
        gateway.refund(order.payment_id, request.cents, request.key)
    except gateway.Declined as why:
        return RefundResult(paid=False, reason=str(why))
    order.refunded_cents += request.cents
    return RefundResult(paid=True)
