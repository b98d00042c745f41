"""Who gets a reminder."""

from datetime import date, timedelta

from billing import invoices


def needs_reminder(db, customer, today: date) -> bool:
    due = invoices.for_customer(db, customer.id, since=date.min, until=today - timedelta(days=30))
    return any(not invoice.paid for invoice in due)
