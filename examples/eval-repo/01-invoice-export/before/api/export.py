"""Invoices as CSV."""

import csv

from billing import invoices


def write_csv(db, customer_id, since, until, out) -> int:
    """Returns how many invoices were written."""
    found = invoices.for_customer(db, customer_id, since, until)
    writer = csv.writer(out)
    writer.writerow(["number", "issued_on", "cents"])
    writer.writerows([each.number, each.issued_on, each.cents] for each in found)
    return len(found)
