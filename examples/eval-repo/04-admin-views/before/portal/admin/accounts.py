"""Customers' accounts."""

from flask import abort, g

from portal.admin import blueprint
from portal.models import Account, db


@blueprint.get("/accounts/<int:account_id>")
def show_account(account_id: int):
    if not (g.user and g.user.is_staff):
        abort(403)
    account = db.session.get(Account, account_id)
    if account is None:
        abort(404)
    return {"email": account.email, "suspended": account.suspended}


@blueprint.post("/accounts/<int:account_id>/suspend")
def suspend_account(account_id: int):
    if not (g.user and g.user.is_staff):
        abort(403)
    account = db.session.get(Account, account_id)
    if account is None:
        abort(404)
    account.suspended = True
    db.session.commit()
    return "", 204
