"""Runs every night: cancels the orders that have not shipped in 30 days, and pays them back."""

from billing import gateway, refunds
from platform_kit import db, mail, tickets


def run() -> None:
    for order in db.unshipped_orders(older_than_days=30):
        owed = order.paid_cents - order.refunded_cents
        if not owed:
            continue
        try:
            refunds.issue_refund(order, refunds.RefundRequest(owed, key=f"cancel-{order.id}"))
        except gateway.Declined as why:
            tickets.open(f"Refund order {order.id} by hand: {why}")
            continue
        order.status = "cancelled"
        db.save(order)
        mail.send(order.email, "Your order is cancelled, and your money is on its way back.")
