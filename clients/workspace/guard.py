"""Checks who may use the workspace, and sets its pages' security headers."""

from secrets import compare_digest
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from council.clients.api.workspace_address import HOST, Address

_COOKIE_SECONDS = 365 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessGuard:
    """Wraps the whole application, so that error pages get its headers too."""

    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app = app
        self._address = address
        self._cookie = f"council-{address.port}"
        port = "" if address.port == 80 else f":{address.port}"
        self._hosts = {f"{HOST}{port}", f"localhost{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, hardened)

    def _intercept(self, request: Request) -> Response | None:
        host, reading = request.headers.get("host", "").lower(), request.method in ("GET", "HEAD")
        if host not in self._hosts:
            return PlainTextResponse("The workspace answers only to its loopback address.", 403)
        own = f"http://{host}"
        if request.headers.get("origin", own if reading else None) != own:
            return PlainTextResponse("The workspace answers only to its own pages.", 403)
        if reading and self._is_token(request.query_params.get("token")):
            return self._admit(request)
        if not self._is_token(request.cookies.get(self._cookie)):
            return PlainTextResponse("Run `council ui`, and open the link that it prints.", 401)
        return None

    def _is_token(self, given: str | None) -> bool:
        return compare_digest((given or "").encode(errors="replace"), self._address.token.encode())

    def _admit(self, request: Request) -> Response:
        """Moves the token out of the address bar, and so out of bookmarks and screenshots."""
        root = self._address.root
        path = quote(request.scope["path"].removeprefix(root).lstrip("/"))
        query = urlencode([item for item in request.query_params.items() if item[0] != "token"])
        response = RedirectResponse(f"{root}/{path}{'?' * bool(query)}{query}", 303)
        response.set_cookie(
            self._cookie, self._address.token, _COOKIE_SECONDS, path=root, httponly=True
        )
        return response
