"""Addresses, logins, prices and lists."""

import subprocess
import sys

import pytest

from council.clients.scripted.server import Answer
from council.rules.money.sizes import output_cap
from council.schemas.errors import CouncilError
from council.schemas.messages import Message, Tool, ToolCall, ToolResult
from council.worker.config.settings import Settings
from tests.support.clouds import AWS_ID, AWS_SECRET, KEY, page
from tests.support.vendors import configure

AZURE = ("--preset", "azure")
BEDROCK = ("--preset", "bedrock", "--region", "us-east-1")
VERTEX = ("--preset", "vertex", "--project", "acme")


@pytest.fixture
def keyed(company):
    company.world.set(AZURE_OPENAI_API_KEY=KEY, AWS_BEARER_TOKEN_BEDROCK=KEY)
    company.world.set(LITELLM_PROXY_API_KEY=KEY)
    return company


@pytest.mark.parametrize(
    ("flags", "env", "url"),
    [
        (AZURE, {"AZURE_OPENAI_ENDPOINT": "https://r.test/"}, "https://r.test/"),
        (BEDROCK[:2], {"AWS_REGION": "eu-west-1"}, "https://bedrock-mantle.eu-west-1.api.aws"),
        (VERTEX, {}, "https://aiplatform.googleapis.com"),
        ([*VERTEX, "--region", "eu"], {}, "https://aiplatform.eu.rep.googleapis.com"),
        (VERTEX, {"CLOUD_ML_REGION": "us-east5"}, "https://us-east5-aiplatform.googleapis.com"),
        (["--preset", "litellm"], {}, "http://127.0.0.1:4000"),
    ],
)
def test_a_preset_knows_its_address(company, flags, env, url):
    company.world.set(**env)
    assert company.world.cli("provider", "add", *flags).code == 0
    assert Settings.load().config().providers[flags[1]].url == url


@pytest.mark.parametrize(
    ("flags", "pasted", "path"),
    [
        (AZURE, "/", "/openai/v1/chat/completions"),
        (AZURE, "/openai/v1/", "/openai/v1/chat/completions"),
        (AZURE, "/openai/v1?api-version=preview", "/openai/v1/chat/completions"),
        (AZURE, "/team/openai", "/team/openai/v1/chat/completions"),
        (
            AZURE,
            "/openai/deployments/other/chat/completions?api-version=1",
            "/openai/deployments/ada/chat/completions",
        ),
        ([*AZURE, "--wire", "responses"], "/openai/responses?api-version=1", "/openai/responses"),
        (BEDROCK, "/anthropic", "/v1/chat/completions"),
    ],
)
async def test_an_address_can_be_pasted_as_the_portal_shows_it(keyed, flags, pasted, path):
    keyed.add(*flags, url=pasted)
    await keyed.ask()
    assert keyed.server.seen[0].path == path


async def test_entra_tokens_are_kept_until_they_expire_or_are_refused(company, https):
    company.azure_login(https)
    company.add(*AZURE)
    await renews_its_tokens(company, "co/ada")
    assert company.server.grants[0]["scope"] == "https://ai.azure.com/.default"


async def test_googles_tokens_are_kept_until_they_expire_or_are_refused(company):
    company.google_login()
    company.add(*VERTEX)
    await renews_its_tokens(company, "co/gemini-2.5-pro")


async def renews_its_tokens(company, model):
    async def granted_after_two_calls():
        assert [(await company.ask(model)).text for _ in range(2)] == ["Fine."] * 2
        return len(company.server.grants)

    assert await granted_after_two_calls() == 1
    company.server.good, company.server.token_seconds = set(), 30
    assert await granted_after_two_calls() == 3
    assert len(company.server.seen) == 5
    assert company.gateway.mask("granted-token-3") == "[masked]"


async def test_a_profile_signs_and_is_read_again_when_its_keys_are_refused(company, tmp_path):
    def log_in(name, secret):
        keys = f"aws_access_key_id={name}\naws_secret_access_key={secret}"
        (tmp_path / "aws").write_text(f"[work]\n{keys}\naws_session_token=hush-{name}")

    company.world.set(AWS_SHARED_CREDENTIALS_FILE=tmp_path / "aws", AWS_BEARER_TOKEN_BEDROCK="x")
    log_in(AWS_ID, AWS_SECRET)
    company.add(*BEDROCK, "--profile", "work", "--header", "X-Team=a", url="?tag=a%20b")
    assert await company.gateway.models("co")
    company.server.aws = {"next-id": "next-secret-1"}
    fault = (await company.ask()).fault
    assert (fault.kind, "hush" in fault.message, AWS_ID in fault.message) == ("auth", False, False)
    log_in("next-id", "next-secret-1")
    assert (await company.ask()).text == "Fine."


async def test_bedrocks_other_endpoint_is_signed_for_and_has_no_list(company):
    """Its host decides, so the request goes by way of our server as a proxy."""
    company.aws_login()
    company.world.set(HTTP_PROXY=company.server.url)
    company.add("--preset", "bedrock", url=(url := "http://bedrock-runtime.eu-west-1.invalid"))
    assert await company.gateway.models("co") == []
    await company.ask("co/qwen.qwen3")
    (seen,) = company.server.seen
    assert seen.path == f"{url}/openai/v1/chat/completions"
    assert "/eu-west-1/bedrock/aws4_request" in seen.headers["authorization"]


async def test_bedrocks_other_path_is_tried_when_it_says_so(keyed):
    keyed.add(*BEDROCK)
    words = {"error": {"message": "model `ada` isn't supported on this route"}}
    keyed.server.pages["/v1/chat/completions"] = page(words, 400)
    fault = (await keyed.ask()).fault
    assert (await keyed.ask(without={fault.drop})).text == "Fine."
    assert keyed.server.seen[-1].path == "/openai/v1/chat/completions"


@pytest.mark.parametrize(
    ("flags", "module", "step"),
    [
        (AZURE, "azure.identity", "az login"),
        (BEDROCK, "botocore", "aws sso login"),
        (VERTEX, "google.auth", "gcloud auth"),
    ],
)
def test_no_login_and_no_library_each_name_the_next_step(company, monkeypatch, flags, module, step):
    company.add(*flags)
    error = company.world.cli("provider", "test", "co", "--json").json["error"]
    assert (error["code"], step in error["hint"], company.server.seen) == ("MISSING_KEY", True, [])
    monkeypatch.setitem(sys.modules, module, None)
    error = company.world.cli("provider", "test", "co", "--json").json["error"]
    assert f"durable-council[{flags[1]}]" in error["hint"]


def test_no_clouds_library_is_imported_until_it_signs_in(company):
    for flags in (AZURE, BEDROCK, VERTEX):
        company.add(*flags, name=flags[1])
    code = "import sys; from council.clients.cli.main import run; run(['provider', 'list']); "
    code += "print({'botocore', 'azure.identity', 'google.auth'} & set(sys.modules))"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "google-auth" in shown and shown.endswith("set()\n")


@pytest.mark.parametrize(
    ("flags", "model", "context", "cost"),
    [
        ([*AZURE, "--deployment", "prod=gpt-4o"], "prod", 128_000, 0.0035),
        ([*AZURE, "--deployment", "prod=gpt-4o", "--context", "9000"], "prod", 9000, 0.0035),
        ([*AZURE, "--input-price", "1", "--output-price", "2"], "gpt-4o", 128_000, 0.0012),
        (AZURE, "gpt-4o", 128_000, 0.0035),
        (AZURE, "claude-sonnet-4-5-or-so", None, None),
        (BEDROCK, "anthropic.claude-sonnet-5-5", 1_000_000, 0.0033),
        (BEDROCK, "anthropic.claude-haiku-4-5", 200_000, 0.0015),
        (VERTEX, "claude-sonnet-4-5@20250929", 200_000, 0.0045),
        (["--deployment", "big=anthropic/claude-sonnet-4-5"], "big", 200_000, 0.0045),
        (["--preset", "gateway"], "bob", None, None),
        ([], "bob", None, None),
    ],
)
async def test_a_cloud_is_priced_by_what_it_serves_and_is_never_free_or_local(
    company, flags, model, context, cost
):
    company.add(*flags, "--key-command", company.command)
    route = await company.gateway.route(f"co/{model}", validate=False)
    assert (route.context, output_cap(route, None)) == (context, 32_000)
    assert (route.price is None) == (cost is None)
    paid = (await company.ask(f"co/{model}")).usage.cost
    assert (paid.amount, paid.source) == (pytest.approx(cost), "estimated" if cost else "unknown")
    assert [shelf.local for shelf in await company.gateway.shelves(only={"co"})] == [False]


async def test_gemini_on_vertex_has_a_context(company):
    company.add(*VERTEX)
    assert (await company.gateway.route("co/gemini-2.5-pro", validate=False)).context == 2**20


async def test_a_deployment_can_be_described_in_the_config(keyed):
    configure(
        f'[providers.own]\nurl = "{keyed.server.url}"\ncloud = "azure"\n'
        'deployments.a = { model = "tuned", context = 9000, max_output = 500, pictures = true }\n'
        '[prices]\n"own/a" = { input = 4, output = 8 }\n'
    )
    keyed.add(*AZURE)
    route = await keyed.gateway.route("own/a", validate=False)
    facts = route.context, route.max_output, route.sees_pictures, route.price.output
    assert facts == (9000, 500, True, 8)


@pytest.mark.parametrize(
    ("flags", "priced", "seated"),
    [
        (VERTEX, "claude-sonnet-4-5", "claude-sonnet-4-5@20250929"),
        (VERTEX, "models/gemini-2.5-pro", "models/gemini-2.5-pro"),
        ((*AZURE, "--deployment", "prod=gpt-5"), "gpt-5", "prod"),
        (BEDROCK, "anthropic.claude-sonnet-4-5", "anthropic.claude-sonnet-4-5-20250929-v1:0"),
    ],
)
async def test_your_price_holds_under_a_clouds_other_name(keyed, flags, priced, seated):
    configure(f'[prices]\n"co/{priced}" = {{ input = 0, output = 123 }}\n')
    keyed.add(*flags)
    assert (await keyed.gateway.route(f"co/{seated}", validate=False)).price.output == 123


async def test_named_deployments_are_the_list_and_without_any_a_name_is_unchecked(keyed):
    keyed.add(*AZURE)
    assert keyed.gateway.unchecked(await keyed.gateway.route("co/prood"))
    assert "128,000" in keyed.add(*AZURE, "--deployment", "prod=gpt-4o").out
    with pytest.raises(CouncilError) as caught:
        await keyed.gateway.route("co/prood")
    assert (caught.value.code, "co/prod?" in caught.value.hint) == ("BAD_MODEL", True)
    keyed.server.good = set()
    with pytest.raises(CouncilError, match="401"):
        await keyed.gateway.route("co/other")


@pytest.mark.parametrize("status", [403, 404])
async def test_a_list_that_is_withheld_stops_no_run(keyed, status):
    keyed.server.pages["/v1/models"] = page({"message": "Not for you."}, status)
    keyed.add(*BEDROCK)
    assert keyed.gateway.unchecked(await keyed.gateway.route("co/ada"))
    keyed.add(*BEDROCK, "--deployment", "ada")
    assert not keyed.gateway.unchecked(await keyed.gateway.route("co/ada"))


async def test_a_deployment_is_asked_as_its_model_is_and_only_it_gets_its_reasoning_back(keyed):
    keyed.add(*AZURE, "--deployment", "a=gpt-5.6-sol", "--deployment", "b=gpt-5.6-sol")
    tools = [Tool(name="read", description="Reads.", parameters={"type": "object"})]
    keyed.server.script = lambda _: Answer("", reasoning="Hm.", calls=[("read", {})])
    turn = (await keyed.ask("co/a", tools=tools)).message
    result = ToolResult(call_id=turn.of(ToolCall)[0].id, name="read", text="Text.")
    messages = [Message.prompt("Shared. ", "Yours."), turn, Message(role="user", parts=[result])]
    for name in "ab":
        assert not (await keyed.ask(f"co/{name}", tools=tools, messages=messages)).fault
        seen = keyed.server.seen[-1]
        assert (seen.path, seen.body["model"]) == ("/openai/v1/responses", name)
        assert any(item.get("type") == "reasoning" for item in seen.body["input"]) == (name == "a")


async def test_litellms_word_counts_unless_it_is_its_word_for_unknown(keyed):
    known = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "supports_vision": True}
    groups = [
        {"model_group": "gpt-4o", "max_input_tokens": 9000.0, **known},
        {"model_group": "bob", **dict.fromkeys(known, 0), "supports_vision": False},
        {"model_group": "vectors", "mode": "embedding"},
    ]
    keyed.server.models = [group["model_group"] for group in groups]
    keyed.server.pages["/model_group/info"] = page({"data": groups})
    keyed.add("--preset", "litellm")
    first, second = await keyed.gateway.models("co")
    assert (first.price.output, first.context, first.sees_pictures) == (2, 9000, True)
    assert (second.price, second.sees_pictures) == (None, None)
    assert (await keyed.ask("co/gpt-4o")).usage.cost.amount == pytest.approx(0.0012)
    keyed.server.script = lambda _: Answer("Fine.", cost=0)
    assert (await keyed.ask("co/bob")).usage.cost.source == "unknown"


@pytest.mark.parametrize(
    ("status", "is_down"), [(503, True), (429, True), (404, False), (500, False)]
)
async def test_litellms_last_prices_hold_while_their_page_is_busy(keyed, status, is_down):
    prices = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    keyed.server.models = ["ada"]
    keyed.server.pages["/model_group/info"] = page({"data": [{"model_group": "ada", **prices}]})
    keyed.add("--preset", "litellm")
    await keyed.gateway.models("co")
    keyed.server.pages["/model_group/info"] = page({}, status)
    route = await keyed.gateway.route("co/ada", afresh=True)
    assert (route.price and route.price.output) == (2 if is_down else None)
    assert ("/model_group/info" in (keyed.gateway.unchecked(route) or "")) == is_down
    keyed.add("--preset", "litellm", "--input-price", "1", "--output-price", "1")
    assert [model.id for model in await keyed.gateway.models("co")] == ["ada"]


@pytest.mark.parametrize(
    ("entry", "beside", "flags", "sees"),
    [
        ({"architecture": {"input_modalities": ["text", "image"]}}, [], [], True),
        ({"architecture": {"input_modalities": ["text"]}}, [], [], False),
        ({"capabilities": {"image_input": {"supported": True}}}, [], [], True),
        ({"capabilities": {"vision": False}}, [], [], False),
        ({}, [{"model": "m", "capabilities": ["completion", "multimodal"]}], [], True),
        ({}, [{"model": "m", "capabilities": ["completion"]}], [], False),
        ({"owned_by": "organization_owner"}, [], [], True),
        ({"capabilities": "all", "architecture": {"input_modalities": None}}, [], [], None),
        ({"capabilities": {"vision": False}}, [], ["--pictures"], True),
        ({}, [], ["--no-pictures"], False),
    ],
)
async def test_who_sees_pictures(keyed, entry, beside, flags, sees):
    studio = {"models": [{"key": "m", "capabilities": {"vision": True}}]}
    keyed.server.pages["/api/v1/models"] = page(studio)
    keyed.server.pages["/v1/models"] = page({"data": [{"id": "m", **entry}], "models": beside})
    keyed.add("--key-env", "AZURE_OPENAI_API_KEY", *flags)
    assert (await keyed.gateway.route("co/m")).sees_pictures is sees
