"""Coupons, in the back office."""

from portal.admin import blueprint
from portal.models import Coupon


@blueprint.get("/coupons")
def list_coupons():
    return [{"code": each.code, "percent": each.percent} for each in Coupon.query.all()]
