"""Invoices as CSV."""

import csv

from billing import invoices


def write_csv(db, customer_id, since, until, out) -> int:
    """Returns how many invoices were written."""
    writer = csv.writer(out)
    writer.writerow(["number", "issued_on", "cents"])
    count = 0
    for each in invoices.for_customer(db, customer_id, since, until):
        writer.writerow([each.number, each.issued_on, each.cents])
        count += 1
    return count
