"""A run's documents as responses: to save, or to see as a page."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from urllib.parse import quote

from starlette.responses import HTMLResponse, Response

from council.projections.view import RunView
from council.schemas.errors import CouncilError

_STYLE = re.compile("<style>(.*?)</style>", re.DOTALL)


def download(name: str, content: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def picture(view: RunView, name: str) -> Response:
    """`name` is its hash."""
    for each in (each for file in view.context.material.files for each in file.pictures):
        if each.hash == name:
            return Response(b64decode(view.context.text(name)), media_type=each.media_type)
    raise CouncilError("NOT_FOUND", "The run has no such picture.", "See its Material tab.")


def report_page(content: str) -> Response:
    """It is allowed its one stylesheet, and no script, picture or request at all."""
    style = found[1] if (found := _STYLE.search(content)) else ""
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )
    return HTMLResponse(content, headers={"Content-Security-Policy": policy})
