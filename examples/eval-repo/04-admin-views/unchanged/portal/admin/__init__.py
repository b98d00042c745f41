"""The back office."""

from flask import Blueprint, abort, g

blueprint = Blueprint("admin", __name__, url_prefix="/admin")


@blueprint.before_request
def only_staff() -> None:
    if g.user is None:
        abort(401)
    if not g.user.is_staff:
        abort(403)


from portal.admin import accounts, coupons  # noqa: E402, F401
