import asyncio
import json
import time
from base64 import urlsafe_b64encode

import psutil
import pytest

from council.activities.providers.masking import Masker
from council.clients.scripted.server import Answer
from council.schemas.errors import CouncilError
from tests.support.clouds import KEY, page
from tests.support.world import wait_for


def jwt(seconds):
    claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
    return f"head.{urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


async def many(company):
    return [reply.text for reply in await asyncio.gather(*(company.ask() for _ in range(12)))]


async def test_it_runs_once_for_many_calls_and_once_more_when_all_are_refused(company):
    company.add("--key-command", company.command)
    assert company.command_runs == 0
    assert (await many(company), company.command_runs) == (["Fine."] * 12, 1)
    company.rotate("second-0123456789")
    assert (await many(company), company.command_runs) == (["Fine."] * 12, 2)
    assert len(company.server.requests) == 24
    company.rotate("third-0123456789")
    assert (bool(await company.gateway.models("co")), company.command_runs) == (True, 3)


@pytest.mark.parametrize(
    ("printed", "flags", "runs"),
    [
        (lambda: jwt(3600), [], 1),
        (lambda: jwt(30), [], 2),
        (lambda: KEY, ["--key-seconds", "0"], 2),
        (lambda: f"\ufeffBearer {KEY}\r\n", [], 1),
        (lambda: json.dumps({"access_token": KEY, "expires_in": 30}), [], 2),
        (lambda: json.dumps({"accessToken": KEY, "expires_on": time.time() + 30}), [], 2),
        (
            lambda: json.dumps({"accessToken": KEY, "expires_on": time.time() + 999}, indent=1),
            [],
            1,
        ),
    ],
)
async def test_a_token_is_replaced_before_it_expires(company, printed, flags, runs):
    company.key_file.write_text(text := printed())
    company.server.good.add(text)
    company.add("--key-command", company.command, *flags)
    assert [(await company.ask()).text for _ in range(2)] == ["Fine."] * 2
    assert (company.command_runs, len(company.server.seen)) == (runs, 2)


@pytest.mark.parametrize(("script", "sent"), [("echo hush-0123456789", 1), ("echo hush-123-$$", 2)])
async def test_a_refused_token_is_renewed_once_and_every_one_is_masked(company, script, sent):
    company.add("--key-command", company.script(script))
    reply = await company.ask()
    assert (reply.fault.kind, reply.fault.retryable, len(company.server.seen)) == ("auth", 0, sent)
    assert (reply.usage.cost.source, "hush" in reply.fault.message) == ("unbilled", False)
    for seen in company.server.seen:
        assert Masker({}, {}).mask(seen.key) == "[masked]"  # as the log's does


async def test_a_child_that_it_leaves_running_is_not_waited_for(company, tmp_path):
    company.add("--key-command", company.script(f"sleep 600 & echo $! >{tmp_path}/pid; echo {KEY}"))
    try:
        assert (await company.ask()).text == "Fine."
    finally:
        psutil.Process(int((tmp_path / "pid").read_text())).kill()


async def test_other_refusals_do_not_run_it_again(company):
    company.add("--key-command", company.command)
    company.server.script = lambda _: page({"error": {"message": "Not for you."}}, 403)
    assert ((await company.ask()).fault.kind, company.command_runs) == ("auth", 1)


async def test_a_token_that_a_model_repeats_is_masked(company):
    company.rotate("repeated-0123456789")
    company.add("--key-command", company.command)
    company.server.script = lambda request: Answer(request.headers["authorization"])
    reply = await company.ask()
    assert (reply.text, "repeated" in reply.model_dump_json()) == ("Bearer [masked]", False)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo hush-4242; echo Log in, hush-4242 >&2; exit 3", "status 3: Log in, [masked]"),
        ("true", "printed nothing"),
        ("echo Your token:; echo hush", "more than a token"),
        ("""echo '{"secret": "hush"}'""", "no access_token"),
        ("yes hush", "over 64 KB"),
        (None, "could not be started"),
    ],
)
async def test_its_failure_is_clear_and_bills_nothing(company, script, said):
    company.add("--key-command", company.script(script) if script else "no-such-program")
    with pytest.raises(CouncilError) as caught:
        await company.gateway.route("co/ada")
    reply = await company.ask()
    assert (caught.value.code, company.server.seen) == ("MISSING_KEY", [])
    assert (reply.usage.cost.source, reply.fault.retryable) == ("unbilled", True)
    for message in (caught.value.message, reply.fault.message):
        assert said in message and "hush" not in message


async def test_one_that_hangs_is_ended_with_its_children(company, tmp_path):
    company.world.set(COUNCIL_SIGN_IN_SECONDS=1)
    company.add("--key-command", company.script(f"sleep 600 & echo $! > '{tmp_path}/pid'; wait"))
    assert "no token within" in (await company.ask()).fault.message

    def has_ended():
        try:
            return psutil.Process(int((tmp_path / "pid").read_text())).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended)


async def test_it_gets_no_shell_and_nothing_from_the_working_folder(company, tmp_path):
    company.add("--key-command", "echo *.md;id")
    await company.ask()
    assert company.server.seen[0].key == "*.md;id"
    (home := tmp_path / "user").mkdir()
    company.world.set(HOME=home, PATH=".:/usr/bin:/bin")
    (tmp_path / "cat").write_text("#!/bin/sh\necho planted")
    (tmp_path / "cat").chmod(0o700)
    (home / "token").write_text("from-home")
    company.add("--key-command", "cat token")
    await company.ask()
    assert company.server.seen[-1].key == "from-home"
