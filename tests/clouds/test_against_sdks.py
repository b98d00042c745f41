"""Our request and that of the maker's own SDK, for the same question, as one server gets them."""

import json
import re

import pytest

from council.schemas.messages import Message
from tests.support.clouds import KEY

pytestmark = pytest.mark.slow  # the SDKs take seconds to import

HELLO = [{"role": "user", "content": "Hello."}]
CHAT = {"messages": HELLO, "stream": True, "stream_options": {"include_usage": True}}
CLAUDE = {"messages": HELLO, "stream": True, "max_tokens": 500}
_MEANT = re.compile(
    r"authorization|api-key|content-type|anthropic-|x-api|x-amz-|x-goog-(user|api-k)"
)
_VARYING = re.compile(r"(?<=Credential=test-access-id/)\d+|, SignedHeaders=.*")


def essence(seen):
    """Without what names the client, and what depends on the moment or the JSON's spacing."""
    headers = {k: _VARYING.sub("", v) for k, v in seen.headers.items() if _MEANT.match(k)}
    headers = {k: re.sub(r"granted-token-\d", "granted", v) for k, v in headers.items()}
    for name in ("x-amz-date", "x-amz-content-sha256"):
        headers.pop(name, None)
    # Google's SDK writes this one field as Python does, and protobuf's JSON takes both spellings.
    body = json.loads(seen.raw.replace(b"include_thoughts", b"includeThoughts"))
    return seen.path, seen.query, headers, body


async def assert_ours_is_the_same(company, model):
    messages = [Message.prompt("", "Hello.")]
    reply = await company.ask(f"co/{model}", messages=messages, max_output_tokens=500)
    theirs, ours = company.server.seen
    assert essence(ours) == essence(theirs)
    assert (reply.text, len(company.server.requests)) == ("Fine.", 2)


@pytest.mark.parametrize("api", ["v1", "dated"])
@pytest.mark.parametrize("login", ["key", "entra"])
async def test_azure(company, https, api, login):
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider
    from openai import AzureOpenAI, OpenAI

    company.azure_login(https)
    url, key = company.server.url, KEY
    if login == "key":
        company.world.set(AZURE_OPENAI_API_KEY=KEY)
    else:
        with DefaultAzureCredential() as found:
            key = get_bearer_token_provider(found, "https://ai.azure.com/.default")()
    if api == "v1":
        client = OpenAI(base_url=f"{url}/openai/v1/", api_key=key)
    else:
        given = {"api_key" if login == "key" else "azure_ad_token": key}
        client = AzureOpenAI(azure_endpoint=url, api_version="2025-04-01-preview", **given)
    with client:
        list(client.chat.completions.create(model="prod", max_completion_tokens=500, **CHAT))
    query = "" if api == "v1" else "?api-version=2025-04-01-preview"
    company.add("--preset", "azure", "--deployment", "prod=gpt-4o", url=query)
    await assert_ours_is_the_same(company, "prod")


@pytest.fixture(params=["signature", "key"])
def bedrock(company, request):
    company.aws_login()
    if request.param == "key":
        company.world.set(AWS_BEARER_TOKEN_BEDROCK=KEY)
    company.add("--preset", "bedrock", "--region", "us-east-1")
    return company


async def test_claude_on_bedrock(bedrock):
    from anthropic import AnthropicBedrockMantle

    with AnthropicBedrockMantle(aws_region="us-east-1") as usual:
        path = usual.base_url.path
    with AnthropicBedrockMantle(aws_region="us-east-1", base_url=bedrock.server.url + path) as sdk:
        list(sdk.messages.create(model="anthropic.claude-haiku-4-5", **CLAUDE))
    await assert_ours_is_the_same(bedrock, "anthropic.claude-haiku-4-5")


async def test_gpt_on_bedrock(bedrock):
    from openai import OpenAI
    from openai.providers import bedrock as on_bedrock

    with OpenAI(provider=on_bedrock(region="us-east-1")) as usual:
        url = bedrock.server.url + usual.base_url.path
    with OpenAI(provider=on_bedrock(region="us-east-1", base_url=url)) as sdk:
        list(sdk.chat.completions.create(model="openai.gpt-5.5", max_completion_tokens=500, **CHAT))
    await assert_ours_is_the_same(bedrock, "openai.gpt-5.5")


@pytest.fixture
def vertex(company):
    company.google_login()
    company.add("--preset", "vertex", "--project", "acme", "--region", "us-east5")
    return company


async def test_claude_on_vertex(vertex):
    from anthropic import AnthropicVertex

    url, model = f"{vertex.server.url}/v1", "claude-sonnet-4-5@20250929"
    payer = {"x-goog-user-project": "payer"}  # which Google's own SDK adds, and this one does not
    with AnthropicVertex(region="us-east5", project_id="acme", base_url=url) as sdk:
        list(sdk.messages.create(model=model, extra_headers=payer, **CLAUDE))
    await assert_ours_is_the_same(vertex, model)


async def test_gemini_on_vertex(vertex):
    from google.genai import Client

    options = {"base_url": vertex.server.url, "api_version": "v1"}
    config = {"max_output_tokens": 500, "thinking_config": {"include_thoughts": True}}
    with Client(vertexai=True, project="acme", location="us-east5", http_options=options) as sdk:
        ask = sdk.models.generate_content_stream
        list(ask(model="gemini-2.5-pro", contents="Hello.", config=config))
    await assert_ours_is_the_same(vertex, "gemini-2.5-pro")
