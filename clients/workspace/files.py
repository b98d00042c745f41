"""A run's documents as responses: to save, or to see as a page."""

import re
from base64 import b64encode
from hashlib import sha256
from urllib.parse import quote

from starlette.responses import HTMLResponse, Response

_STYLE = re.compile("<style>(.*?)</style>", re.DOTALL)


def download(name: str, content: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def report_page(content: str) -> Response:
    """It is allowed its one stylesheet, and no script, picture or request at all."""
    style = found[1] if (found := _STYLE.search(content)) else ""
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )
    return HTMLResponse(content, headers={"Content-Security-Policy": policy})
