from flask import Flask, g, session
from flask_wtf import CSRFProtect

from portal import admin
from portal.models import Account, db


def create_app() -> Flask:
    app = Flask(__name__)
    app.config.from_prefixed_env()
    db.init_app(app)
    CSRFProtect(app)

    @app.before_request
    def load_user() -> None:
        account = db.session.get(Account, session["account"]) if "account" in session else None
        g.user = account if account and not account.suspended else None

    app.register_blueprint(admin.blueprint)
    return app
