"""Reading invoices."""

from dataclasses import dataclass
from datetime import date

_QUERY = """
    SELECT number, issued_on, cents, paid FROM invoices
    WHERE customer_id = %s AND issued_on >= %s AND issued_on < %s
    ORDER BY issued_on, number
"""


@dataclass(frozen=True)
class Invoice:
    number: str
    issued_on: date
    cents: int
    paid: bool


def for_customer(db, customer_id, since, until):
    with db.cursor() as cursor:
        cursor.execute(_QUERY, (customer_id, since, until))
        return [Invoice(*row) for row in cursor.fetchall()]
