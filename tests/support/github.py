"""A stand-in for GitHub on loopback: git over HTTP, and the REST API with its documented limits."""

import json
import os
import re
import subprocess
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.github_reviews import Reviews, now

NOT_FOUND = 404, {"message": "Not Found"}, {}
TOKEN = "a-job-token"
BOT = "github-actions[bot]"
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}


class GitHub:
    """Serves the repository `root`/o/r, whose pull request is number 7."""

    def __init__(self, root):
        self.root = root
        self.checks, self.comments, self.requests, self.faults = [], [], [], []
        self.head, self.login, self.read_only = None, BOT, False
        self.reviews = Reviews(self)
        self.slept = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = self.pages_at = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def sleep(self, seconds):
        """Takes the place of the client's waiting."""
        self.slept += seconds

    def now(self):
        return time.time() + self.slept

    def fail(self, request, status, message="", headers=None, times=1, after=False):
        """With `after`, the request takes effect before it fails."""
        self.faults += [(request, (status, {"message": message}, headers or {}), after)] * times

    def comment(self, body, login):
        user = login and {"login": login}
        self.comments.append(
            {"id": len(self.comments) + 1, "body": body, "user": user, "created_at": now()}
        )
        return self.comments[-1]

    def answer(self, method, url, body):
        request = f"{method} {url.path.removeprefix('/api/repos/o/r/')}"
        self.requests.append((request, self.slept))
        fault = next((fault for fault in self.faults if fault[0] == request), None)
        if fault:
            self.faults.remove(fault)
        if not fault or fault[2]:
            try:
                result = self._route(request, parse_qs(url.query), body)
            except (AssertionError, KeyError) as error:
                result = 422, {"message": f"Validation Failed: {error!r}"}, {}
        return fault[1] if fault else result

    def _route(self, request, query, body):
        if request == "POST /api/graphql":
            return 200, self.reviews.graphql(body["query"], body.get("variables", {})), {}
        if found := re.fullmatch("GET collaborators/(.+)/permission", request):
            permission = self.reviews.permissions.get(found[1])
            return (200, {"permission": permission}, {}) if permission else NOT_FOUND
        if request == "GET pulls/7":
            return 200, {"head": {"sha": self.head}}, {}
        if request == "GET issues/7/comments":
            return self._page(request, query, self.comments)
        if request == "GET pulls/7/comments":
            return self._page(request, query, self.reviews.comments)
        if request == "GET pulls/7/files":
            return self._page(request, query, self.reviews.files()[:3000])
        if self.read_only:
            return FORBIDDEN
        if request == "POST check-runs":
            assert body["name"] and body["conclusion"] in ("success", "failure", "neutral")
            assert re.fullmatch("[0-9a-f]{40}", body["head_sha"])
            self.checks.append({**body, **_output(body["output"]), "id": len(self.checks) + 1})
            return 201, self.checks[-1], {}
        if found := re.fullmatch(r"PATCH check-runs/(\d+)", request):
            check = self.checks[int(found[1]) - 1]
            check["annotations"] += _output(body["output"])["annotations"]
            return 200, check, {}
        assert len(body["body"]) <= 65536
        if request == "POST pulls/7/reviews":
            return 200, self.reviews.review(body), {}
        if request == "POST pulls/7/comments":
            return 201, self.reviews.add(self.reviews.checked(body, body["commit_id"])), {}
        if found := re.fullmatch(r"PATCH pulls/comments/(\d+)", request):
            assert list(body) == ["body"]
            self.reviews.comments[int(found[1]) - 1] |= body
            return 200, {}, {}
        if request == "POST issues/7/comments":
            return 201, self.comment(body["body"], self.login), {}
        if found := re.fullmatch(r"PATCH issues/comments/(\d+)", request):
            self.comments[int(found[1]) - 1] |= body  # a token that writes can edit anyone's
            return 200, {}, {}
        return NOT_FOUND

    def _page(self, request, query, items):
        size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
        more = f"{self.pages_at}/api/repos/o/r/{request[4:]}?per_page={size}&page={page + 1}"
        link = {"Link": f'<{more}>; rel="next"'} if page * size < len(items) else {}
        return 200, items[(page - 1) * size : page * size], link


def _output(output):
    assert output["title"] and len(output["summary"].encode()) <= 65535
    assert len(output["annotations"]) <= 50
    for mark in output["annotations"]:
        assert mark["path"] and 1 <= mark["start_line"] <= mark["end_line"]
        assert mark["annotation_level"] in ("notice", "warning", "failure")
        assert len(mark["title"]) <= 255 and 0 < len(mark["message"].encode()) <= 64 * 1024
    return output


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, given = urlsplit(self.path), self.headers["Authorization"]
        data = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if url.path.startswith("/api/") and given == f"Bearer {TOKEN}":
            status, body, headers = self.server.github.answer(
                self.command, url, json.loads(data or "null")
            )
            self._reply(status, json.dumps(body).encode(), headers)
        elif given == "Basic " + b64encode(f"x-access-token:{TOKEN}".encode()).decode():
            self._git(url, data)
        else:
            self._reply(401, b'{"message": "Bad credentials"}', {})

    do_POST = do_PATCH = do_GET

    def _git(self, url, data):
        env = {
            "PATH": os.pathsep.join(os.get_exec_path()),
            "GIT_PROJECT_ROOT": str(self.server.github.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        out = subprocess.run(["git", "http-backend"], env=env, input=data, capture_output=True)
        head, _, body = out.stdout.partition(b"\r\n\r\n")
        self._reply(200, body, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def commands(log):
    """The workflow commands that a runner would find, as (name, properties, message)."""

    def unescape(text):
        return re.sub("%(25|0D|0A|3A|2C)", lambda found: chr(int(found[1], 16)), text)

    found = []
    for line in re.split("[\r\n]", log):
        if command := re.fullmatch(r"\s*::([\w-]+) ?(.*?)::(.*)", line):
            pairs = (pair.split("=", 1) for pair in command[2].split(",") if pair)
            found.append((command[1], {k: unescape(v) for k, v in pairs}, unescape(command[3])))
        elif command := re.search(r"##\[([\w-]+)", line):
            found.append((command[1], {}, line))
    return found
