"""The monthly statement that each customer gets by email."""

from billing import invoices
from reports.layout import Page, money


def render(db, customer, month) -> bytes:
    issued = invoices.for_customer(db, customer.id, since=month.first_day, until=month.next_day)
    page = Page(f"Statement for {customer.name}, {month}")
    page.heading(f"Total: {money(sum(invoice.cents for invoice in issued))}")
    for invoice in issued:
        page.row(invoice.number, invoice.issued_on.isoformat(), money(invoice.cents))
    return page.to_bytes()
