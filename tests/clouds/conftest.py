import json
import os
import shlex
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from council.activities.providers.backend import Progress
from council.activities.providers.gateway import Gateway
from council.clients.scripted.server import Answer
from council.worker.config.settings import Settings
from tests.activities.providers.kit import call
from tests.support.clouds import AWS_ID, AWS_SECRET, KEY, Clouds
from tests.support.panel import Panel
from tests.support.tls import tls_proxy, write_certificates
from tests.support.world import MODELS, World


class Company:
    """A user's machine, whose providers are added by the real command."""

    def __init__(self, world):
        self.world, self.server, self.gateways = world, world.server, []
        self.key_file, self._log = world.path / "token", world.path / "token.log"
        self.key_file.write_text(KEY + "\n")
        self._log.touch()
        self.command = self.script(f"echo >> '{self._log}'; cat '{self.key_file}'")

    def script(self, text):
        path = self.world.path / f"get token {len(list(self.world.path.glob('get *')))}"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o700)
        return shlex.quote(str(path))

    @property
    def command_runs(self):
        return len(self._log.read_text())

    def rotate(self, token):
        """The server takes only this one from now on, and the command prints it."""
        self.key_file.write_text(token)
        self.server.good = {token}

    def add(self, *flags, name="co", url=""):
        url = url if "://" in url else self.server.url + url
        added = self.world.cli("provider", "add", name, "--url", url, *flags)
        assert added.code == 0, added.err
        settings = Settings.load()
        config = settings.config()
        self.gateway = Gateway(config.providers, settings.env, prices=config.prices)
        self.gateways.append(self.gateway)
        return added

    async def ask(self, model="co/ada", **fields):
        route = await self.gateway.route(model, validate=False)
        return await self.gateway.call(*call(route, **fields), Progress())

    def aws_login(self):
        self.world.set(AWS_ACCESS_KEY_ID=AWS_ID, AWS_SECRET_ACCESS_KEY=AWS_SECRET)
        self.world.set(AWS_SESSION_TOKEN="session-token-0123456789")

    def google_login(self):
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, *plain
        )
        account = {
            "type": "service_account",
            "project_id": "acme",
            "client_email": "council@example.invalid",
            "private_key": key.decode(),
            "token_uri": f"{self.server.url}/token",
        }
        (path := self.world.path / "account.json").write_text(json.dumps(account))
        self.world.set(GOOGLE_APPLICATION_CREDENTIALS=path, GOOGLE_CLOUD_QUOTA_PROJECT="payer")

    def azure_login(self, authority):
        (path := self.world.path / "federated").write_text("assertion")
        self.world.set(
            AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential",
            AZURE_AUTHORITY_HOST=authority,
            AZURE_TENANT_ID="tenant",
            AZURE_CLIENT_ID="client",
            AZURE_FEDERATED_TOKEN_FILE=path,
            REQUESTS_CA_BUNDLE=self.world.path / "ca.pem",
        )


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """A library that looks for any other host is stopped, and fails the test."""
    resolve, others = socket.getaddrinfo, []

    def guarded(host, *more, **options):
        if os.fsdecode(host or "") not in ("127.0.0.1", "localhost", ""):
            others.append(host)
            raise socket.gaierror("only loopback")
        return resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert others == []


@pytest.fixture
def world(tmp_path, shared_home, monkeypatch, capfd):
    panel = Panel()
    with Clouds(panel, MODELS) as server:
        world = World(tmp_path, shared_home, server, panel, monkeypatch, capfd)
        yield world
        world.close()


@pytest.fixture
async def company(tmp_path, monkeypatch, capfd):
    """For single calls, which need no engine."""
    answer = Answer("Fine.", input_tokens=1000, output_tokens=100)
    with Clouds(lambda _: answer, MODELS) as server:
        made = Company(World(tmp_path, tmp_path / "home", server, None, monkeypatch, capfd))
        yield made
        for gateway in made.gateways:
            await gateway.aclose()


@pytest.fixture
async def firm(world):
    """For whole councils."""
    made = Company(world)
    yield made
    for gateway in made.gateways:
        await gateway.aclose()


@pytest.fixture
def https(company, tmp_path):
    """The company's server behind TLS. Its authority is ca.pem."""
    write_certificates(tmp_path)
    with tls_proxy(tmp_path, company.server.url.removeprefix("http://"), grpc=False) as (at, _):
        yield f"https://{at}"
