"""What the support desk can do to an order."""

from billing import refunds
from platform_kit import db, web


@web.post("/support/orders/{order_id}/refunds", role="support")
def refund_order(order_id: str, cents: int, key: str) -> web.Reply:
    order = db.order(order_id)
    refunds.issue_refund(order, refunds.RefundRequest(cents, key))
    db.save(order)
    return web.Reply(201, {"refunded": refunds.describe(order)})
