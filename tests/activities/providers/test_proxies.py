"""Through a SOCKS server that leads to the scripted provider, whatever it is asked for."""

import asyncio
from contextlib import suppress

import pytest

REMOTE = "http://provider.test:81"  # loopback is never proxied, and only the proxy sees this name


class Socks:
    def __init__(self, port):
        self.port, self.login, self.answer = port, None, 0
        self.asked, self.tasks = [], []

    def connected(self, reader, writer):
        task = asyncio.create_task(self._serve(reader, writer))
        task.add_done_callback(lambda _: writer.close())
        self.tasks.append(task)

    async def _serve(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(2))[1])

        await counted()
        writer.write(b"\5\2" if self.login else b"\5\0")
        if self.login:
            name = await counted()
            password = await reader.readexactly((await reader.readexactly(1))[0])
            known = b":".join([name, password]).decode() == self.login
            writer.write(b"\1\0" if known else b"\1\1")
            if not known:
                return
        await reader.readexactly(3)
        host, port = await counted(), int.from_bytes(await reader.readexactly(2))
        self.asked.append(f"http://{host.decode()}:{port}")
        if self.answer is None:
            return
        writer.write(bytes([5, self.answer, 0, 1, 0, 0, 0, 0, 0, 0]))
        if not self.answer:
            back_reader, back_writer = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(_pipe(reader, back_writer), _pipe(back_reader, writer))


async def _pipe(reader, writer):
    try:
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
    finally:
        writer.close()


@pytest.fixture
async def socks(server):
    proxy = Socks(int(server.url.rpartition(":")[2]))
    async with await asyncio.start_server(proxy.connected, "127.0.0.1", 0) as listener:
        proxy.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        yield proxy
        for task in proxy.tasks:
            task.cancel()
        await asyncio.gather(*proxy.tasks, return_exceptions=True)


@pytest.mark.parametrize("variable", ["ALL_PROXY", "all_proxy", "HTTP_PROXY"])
@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
async def test_calls_and_lists_go_through_it(bench, socks, variable, scheme):
    gateway = bench.configure({variable: f"{scheme}://{socks.address}"}, url=REMOTE)
    assert (await bench.ask("local/m")).text == "Fine."
    assert [model.id for model in await gateway.models("local")] == ["m"]
    assert set(socks.asked) == {REMOTE}


async def test_a_login_is_sent_and_a_wrong_one_is_final_and_never_shown(bench, socks):
    socks.login = "me:open sesame"
    bench.configure({"ALL_PROXY": f"socks5://me:open%20sesame@{socks.address}"}, url=REMOTE)
    assert (await bench.ask("local/m")).text == "Fine."
    bench.configure({"ALL_PROXY": f"socks5://me:swordfish@{socks.address}"}, url=REMOTE)
    fault = (await bench.ask("local/m")).fault
    assert (fault.kind, fault.retryable) == ("connection", False)
    assert "ALL_PROXY" in fault.remedy and "swordfish" not in fault.message


@pytest.mark.parametrize(("answer", "passes"), [(5, True), (None, True), (2, False)])
async def test_a_proxy_that_fails_hangs_up_or_forbids_costs_nothing(bench, socks, answer, passes):
    socks.answer = answer
    bench.configure({"ALL_PROXY": f"socks5://{socks.address}", "OPENAI_BASE_URL": REMOTE})
    reply = await bench.ask("openai/gpt-4o")
    assert (reply.fault.kind, reply.fault.retryable) == ("connection", passes)
    assert reply.usage.cost.source == "unbilled"


async def test_loopback_goes_direct(bench, socks):
    bench.configure({"ALL_PROXY": f"socks5://{socks.address}"})
    assert ((await bench.ask("local/m")).text, socks.tasks) == ("Fine.", [])


async def test_a_kind_of_proxy_that_cannot_be_used_is_named(bench, socks):
    bench.configure({"ALL_PROXY": f"socks4://me:swordfish@{socks.address}"}, url=REMOTE)
    fault = (await bench.ask("local/m")).fault
    assert "ALL_PROXY" in fault.remedy and not fault.retryable
    assert "socks4" in fault.message and "swordfish" not in fault.message
