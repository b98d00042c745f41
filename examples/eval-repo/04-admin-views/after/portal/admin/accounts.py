"""Customers' accounts."""

from portal.admin import blueprint
from portal.models import Account, db


@blueprint.get("/accounts/<int:account_id>")
def show_account(account_id: int):
    account = db.get_or_404(Account, account_id)
    return {"email": account.email, "suspended": account.suspended}


@blueprint.post("/accounts/<int:account_id>/suspend")
def suspend_account(account_id: int):
    account = db.get_or_404(Account, account_id)
    account.suspended = True
    db.session.commit()
    return "", 204
