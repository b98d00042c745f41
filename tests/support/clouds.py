"""Azure, Bedrock, Vertex and a company's gateway, with their token servers, on one port."""

import hmac
import json
import re
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import parse_qsl, quote, unquote

from council.clients.scripted.server import Raw, ScriptedServer

KEY = "company-key-0123456789"
AWS_ID, AWS_SECRET = "test-access-id", "test-secret-0123456789"
_VERTEX = re.compile(r"/v1/projects/[^/]+/locations/[^/]+/publishers/(\w+)/models/(.+):(\w+)")
_PREFIX = re.compile(r"^/(openai(/deployments/[^/]+)?|anthropic)")


@dataclass
class Seen:
    path: str
    query: dict
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def key(self):
        bare = self.headers.get("api-key") or self.headers.get("x-api-key")
        return bare or self.headers.get("authorization", "").removeprefix("Bearer ")


class Clouds(ScriptedServer):
    """It takes KEY, the tokens in `good`, and what is signed with the keys in `aws`."""

    def __init__(self, script, models):
        super().__init__(script, models)
        self.good, self.aws = {KEY}, {AWS_ID: AWS_SECRET}
        self.seen, self.grants, self.pages = [], [], {}
        self.token_seconds = 3600

    def _decide(self, request, body):
        path, _, query = request.path.partition("?")
        seen = Seen(path, dict(parse_qsl(query)), request.headers, body)
        if path.endswith("/token"):
            return self._grant(dict(parse_qsl(body.decode())))
        self.seen.append(seen)
        if refusal := self._refusal(seen):
            return refusal
        if path in self.pages:
            return self.pages[path]
        request.path = _PREFIX.sub("", path)
        if vertex := _VERTEX.fullmatch(path):
            maker, model, method = vertex.groups()
            request.path = f"/v1beta/models/{model}:{method}"
            if (maker, method) == ("anthropic", "streamRawPredict"):
                request.path = "/v1/messages"
                body = json.dumps(seen.body | {"model": unquote(model)}).encode()
        return super()._decide(request, body)

    def _grant(self, form):
        self.grants.append(form)
        self.good.add(token := f"granted-token-{len(self.grants)}")
        grant = {"access_token": token, "expires_in": self.token_seconds, "token_type": "Bearer"}
        return page(grant)

    def _refusal(self, seen):
        """It quotes what it refuses, as careless gateways do."""
        said = {"error": {"message": f"Refused: {seen.key} {seen.query} {seen.headers}"}}
        if seen.headers.get("authorization", "").startswith("AWS4"):
            return None if self._is_signed(seen) else page(said, 403)
        return None if seen.key in self.good else page(said, 401)

    def _is_signed(self, seen):
        """Signature Version 4, worked out without botocore from what arrived."""
        fields = dict(re.findall(r"(\w+)=([^, ]+)", seen.headers["authorization"]))
        name, _, scope = fields["Credential"].partition("/")
        canonical = [
            "POST" if seen.raw else "GET",
            quote(seen.path),
            "&".join(
                f"{quote(k, safe='')}={quote(v, safe='')}" for k, v in sorted(seen.query.items())
            ),
            "".join(
                f"{each}:{seen.headers[each]}\n" for each in fields["SignedHeaders"].split(";")
            ),
            fields["SignedHeaders"],
            sha256(seen.raw).hexdigest(),
        ]
        digest = sha256("\n".join(canonical).encode()).hexdigest()
        text = "\n".join(["AWS4-HMAC-SHA256", seen.headers["x-amz-date"], scope, digest])
        key = f"AWS4{self.aws.get(name)}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == fields["Signature"]


def page(value, status=200):
    return Raw(status, json.dumps(value).encode(), {"content-type": "application/json"})
