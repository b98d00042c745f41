"""Headers, queries and private authorities."""

import ssl

import pytest

from council.worker.config.settings import Settings
from tests.support.clouds import KEY, page
from tests.support.tls import write_certificates
from tests.support.vendors import configure

KEYED = ("--key-env", "CO_KEY")


@pytest.fixture(autouse=True)
def _key(company):
    company.world.set(CO_KEY=KEY, CO_PASS="Bearer hush-0123456789", CO_CODE="hush a+b/0123")


async def test_headers_and_a_query_go_with_each_call_and_each_page_of_the_list(company):
    flags = ["--header", "X-Team=a=b", "--header", "User-Agent=mine"]
    flags += ["--header-env", "X-Pass=CO_PASS", "--query-env", "code=CO_CODE"]
    company.add(*KEYED, *flags, url="/v1?api-version=2026-01-01")
    company.server.pages["/v1/models"] = page({"data": [], "links": {"next": "/models?page=2"}})
    assert "ada" in [model.id for model in await company.gateway.models("co")]
    assert (await company.ask()).text == "Fine."
    assert len(company.server.seen) == 3
    for seen in company.server.seen:
        assert seen.query.items() >= {"api-version": "2026-01-01", "code": "hush a+b/0123"}.items()
        sent = [seen.headers[name] for name in ("x-team", "user-agent", "x-pass")]
        assert sent == ["a=b", "mine", "Bearer hush-0123456789"]
    assert "hush" not in Settings.load().config_path.read_text()


async def test_values_from_variables_are_masked_when_they_are_echoed(company):
    company.add("--header-env", "Authorization=CO_PASS", "--query-env", "code=CO_CODE")
    fault = (await company.ask()).fault
    assert (fault.kind, "hush" in fault.message, "[masked]" in fault.message) == ("auth", 0, 1)
    assert "CO_PASS" in fault.remedy


async def test_the_key_can_go_in_a_header_of_the_gateways_choosing(company):
    company.add(*KEYED, "--key-header", "Api-Key")
    assert (await company.ask()).text == "Fine."
    assert "authorization" not in company.server.seen[0].headers


@pytest.mark.parametrize("value", ["", "hush\r\nX-Admin: 1", "hushé"])
def test_a_variable_that_cannot_be_sent_is_named_and_nothing_is_sent(company, value):
    company.world.set(CO_PASS=value)
    assert "CO_PASS" in company.add(*KEYED, "--header-env", "X-Pass=CO_PASS").out
    error = company.world.cli("provider", "test", "co", "--json").json["error"]
    assert (error["code"], company.server.seen) == ("MISSING_KEY", [])
    assert "CO_PASS" in error["message"] and "hush" not in str(error)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--header", "X-Api-Key=hush"], "--header-env"),
        (["--header", "X-Who=Bearer hush"], "--header-env"),
        (["--header", "X-Who=hush" + "0a1b" * 8], "--header-env"),
        (["--header", "X-Who=$HUSH"], "--header-env"),
        (["--header", "X-Who=hush\nX-Admin: 1"], "line break"),
        (["--header", "Authorization: Bearer hush"], "NAME=VALUE"),
        (["--header", "Authorization: Bearer hush=="], "X-Team=search"),
        (["--header", "Content-Length=1"], "Content-Length"),
        (["--header", "A=1", "--header-env", "a=B"], "twice"),
        (["--header", "A=1", "--header", "A=2"], "twice"),
        (["--header-env", "X-Who=sk-hush"], "never the key"),
        (["--url", "https://box.test/v1?subscription-key=hush"], "--query-env"),
        (["--url", "https://box.test/v1?v=1&sig=hush"], "--query-env"),
        (["--key-header", "api-key"], "--key-env"),
        (["--key-command", "get hush | tail -1"], "shell"),
        (["--key-command", "get $HUSH"], "shell"),
        (["--key-command", "get 'hush"], "quote"),
        (["--key-command", " "], "no program"),
        (["--key-command", "get", *KEYED], "only one"),
        (["--key-command", "get", "--key-seconds", "nan"], "--key-seconds"),
        (["--ca-file", "plan.md"], "no certificate"),
        (["--ca-file", "nowhere.pem"], "cannot be read"),
        (["--region", "us-east-1"], "only for"),
        (["--preset", "bedrock"], "--region"),
        (["--preset", "vertex"], "--project"),
        (["--preset", "vertex", "--project", "a/../b"], "--project"),
        (["--preset", "vertex", "--project", "a", "--wire", "anthropic"], "wire"),
        (["--deployment", "a,b"], "once for each"),
        (["--deployment", "a="], "empty"),
    ],
)
def test_bad_settings_are_refused_with_the_next_step_and_no_echo(company, flags, named):
    url = [] if "--url" in flags else ["--url", "https://box.test"]
    refused = company.world.cli("provider", "add", "co", *url, *flags, "--json")
    assert refused.json["error"]["code"] in ("BAD_ARGS", "BAD_CONFIG")
    assert named in refused.out and "hush" not in refused.out.lower()
    assert "co" not in Settings.load().config().providers


@pytest.mark.parametrize(
    "text",
    ['providers = { co = { url = "http://a.test" } }', 'providers.co.url = "http://a.test"', ""],
)
def test_headers_are_added_and_taken_away_however_the_config_is_written(company, text):
    configure(text)
    for headers in ({"A": "1"}, {"B": "2"}, {}):
        flags = [
            word for name, value in headers.items() for word in ("--header", f"{name}={value}")
        ]
        company.add(*flags, "--deployment", "gpt-4.1")
        company.add(name="other")
        saved = Settings.load().config().providers["co"]
        assert (saved.headers, saved.deployments) == (headers, {"gpt-4.1": "gpt-4.1"})


async def test_a_private_authority_is_trusted_for_its_own_provider_alone(company, https, tmp_path):
    (other := tmp_path / "other").mkdir()
    write_certificates(other)
    company.add(*KEYED, name="plain", url=https)
    company.add(*KEYED, "--ca-file", "other/ca.pem", name="other", url=https)
    company.add(*KEYED, "--ca-file", "ca.pem", url=https)
    assert Settings.load().config().providers["co"].ca_file == str(tmp_path / "ca.pem")
    assert await company.gateway.models("co")
    assert (await company.ask()).text == "Fine."  # which leaves a trusted connection open
    for name in ("plain", "other"):
        fault = (await company.ask(f"{name}/ada")).fault
        assert (fault.kind, fault.retryable, "--ca-file" in fault.remedy) == ("connection", 0, 1)


@pytest.mark.parametrize(
    "saved",
    [
        ssl.PEM_cert_to_DER_cert,
        lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
        lambda pem: f"\ufeff# Autorité racine\n{pem}".replace("\n", "\n  ").encode(),
    ],
)
async def test_a_certificate_is_read_as_people_save_it(company, https, tmp_path, saved):
    (tmp_path / "root.cer").write_bytes(saved((tmp_path / "ca.pem").read_text()))
    company.add(*KEYED, "--ca-file", "root.cer", url=https)
    assert (await company.ask()).text == "Fine."


async def test_a_certificate_that_has_gone_is_named_and_bills_nothing(company, https, tmp_path):
    company.add(*KEYED, "--ca-file", "ca.pem", url=https)
    (tmp_path / "ca.pem").unlink()
    reply = await company.ask()
    assert ("ca.pem" in reply.fault.message, reply.usage.cost.source) == (True, "unbilled")
