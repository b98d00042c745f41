"""The one provider of every contender, as a process that ends when its standard input does.

The scripted server only streams, and the peer and the floor want a delayed reply in one piece.
POST /begin sets how it behaves and forgets all calls; /calls and /fresh-bytes report on them.
"""

import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from contextlib import closing, suppress
from os.path import commonprefix

from benchmarks.compare.workload import CHAIR, REPLY_BYTES, SEATS, TURNS, sentence
from council.clients.scripted import wires
from council.clients.scripted.reading import read_chat
from council.clients.scripted.script import Answer, Request
from tests.support import panel
from tests.support.repository import read_row

_CANDIDATE = re.compile(r'<candidate_response id="([A-Z])">')


def stage_of(request):
    """By the prompts of ours and of the peer. The floor's all count as reviews."""
    if request.model == CHAIR:
        return "chair"
    is_judging = panel.stage_of(request) == "judge" or _CANDIDATE.search(request.prompt)
    return "judge" if is_judging else "review"


def reply(request, stage):
    voice = request.model[::-1]  # a model's own name would be scrubbed
    if stage == "chair":
        ending = panel.ruling()
    elif labels := [f"Response {x}" for x in dict.fromkeys(_CANDIDATE.findall(request.prompt))]:
        ending = panel.fenced({"ranking": labels, "scores": dict.fromkeys(labels, 7)})
    elif stage == "judge":
        ending = panel.ballot(request)
    else:
        found = [
            panel.finding(f"Point {n} of {voice}.", id=n, quote=sentence(n)) for n in (1, 2, 3)
        ]
        ending = panel.fenced({"overall": "Risky.", "findings": found})
    prose = f"As {voice} sees it, the order of the steps needs more thought. " * 40
    return f"{prose[: max(0, REPLY_BYTES - len(ending) - 1)]}\n{ending}"


class Provider:
    def __init__(self):
        self.begin()

    def begin(self, seconds=0, hangs_in=()):
        """The last seat never answers in the stages of `hangs_in`."""
        self.seconds, self.hangs_in, self.calls, self.prompts = seconds, hangs_in, [], []

    def fresh_bytes(self):
        """Prompt bytes outside a prefix that the same model had already been sent."""
        sent, fresh = defaultdict(list), 0
        for call, text in zip(self.calls, self.prompts, strict=True):
            prompt, earlier = text.encode(), sent[call["model"]]
            shared = [len(commonprefix([prompt, e])) for e in earlier]  # noqa: RUF071 (no paths)
            fresh += len(prompt) - max(shared, default=0)
            earlier.append(prompt)
        return fresh

    async def converse(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                length = re.search(r"(?im)^content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                status, kind, data = await self.respond(head.split()[1], body, reader)
                fields = f"content-type: {kind}\r\ncontent-length: {len(data)}"
                writer.write(f"HTTP/1.1 {status}\r\n{fields}\r\n\r\n".encode() + data)
                await writer.drain()

    async def respond(self, path, body, reader):
        request = Request(wire="", path=path, headers={}, at=time.monotonic())
        if read_chat(request, body):
            return await self.chat(request, reader)
        answers = {
            "/begin": lambda: self.begin(**json.loads(body)),
            "/calls": lambda: self.calls,
            "/fresh-bytes": self.fresh_bytes,
            "/v1/models": lambda: {"data": [{"id": name} for name in (*SEATS, CHAIR)]},
        }
        if path not in answers:
            return "404 Not Found", "application/json", b"{}"
        return "200 OK", "application/json", json.dumps(answers[path]()).encode()

    async def chat(self, request, reader):
        request.model = request.model.removeprefix("p/")
        stage, case = stage_of(request), re.search(r"plan, case (\d+)", request.prompt)
        call = {"model": request.model, "stage": stage, "case": case and case[1]}
        self.calls.append(call := call | {"at": request.at, "finished": False})
        self.prompts.append(request.prompt)
        if request.model == SEATS[-1] and stage in self.hangs_in:
            await reader.read()
        await asyncio.sleep(self.seconds)
        if reader.at_eof() or reader.exception():
            raise EOFError
        text, call["finished"] = reply(request, stage), True
        call["ended"] = time.monotonic()
        if request.body.get("stream"):
            is_reading = request.tools and request.turn <= TURNS
            answer = (
                Answer("", calls=[read_row(50 * request.turn, 45)]) if is_reading else Answer(text)
            )
            frames = wires.frames(request, answer)
            stream = b"".join([frames.opening, *frames.deltas, frames.closing])
            return "200 OK", "text/event-stream", stream
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(request.prompt) // 4, "completion_tokens": len(text) // 4}
        whole = {"model": request.model, "choices": [choice], "usage": usage}
        return "200 OK", "application/json", json.dumps(whole).encode()


async def main():
    server = await asyncio.start_server(Provider().converse, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
