"""One request, watched until it ends, and the reply that it amounts to."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

import httpx
import orjson

from council.activities.providers.complaints import MAX_ERROR_BYTES, Complaint, diagnose, page_text
from council.activities.providers.connections import Connections, describe
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.masking import Masker
from council.activities.providers.pricing import usage_of
from council.activities.providers.progress import Progress
from council.activities.providers.thinking import without_thinking
from council.activities.providers.wires import anthropic, gemini, openai
from council.activities.providers.wires.decoder import Decoder, Stream
from council.activities.providers.wires.request import WireRequest
from council.rules.printable import format_seconds
from council.schemas.calls import Call, Fault, FaultKind, Reply, Wire
from council.schemas.limits import MAX_REPLY_BYTES

WIRES: dict[Wire, tuple[Callable[[Call], WireRequest], Callable[[], Decoder]]] = {
    "openai": (openai.build, openai.OpenAIDecoder),
    "anthropic": (anthropic.build, anthropic.AnthropicDecoder),
    "gemini": (gemini.build, gemini.GeminiDecoder),
}

_TRAILER_SECONDS = 10.0  # for an error's body, or the usage that follows a finish reason
_GOODBYE_SECONDS = 0.1  # for the end of the body, which lets the connection be used again
_NAME_CHARS = 200


class Exchange:
    def __init__(self, endpoint: Endpoint, call: Call, progress: Progress, masker: Masker) -> None:
        if endpoint.config and not endpoint.config.structured_output:
            call = call.model_copy(update={"reply_schema": None})
        build, decoder = WIRES[endpoint.wire]
        self._endpoint = endpoint
        self._call = call
        self._progress = progress
        self._masker = masker
        self._request = build(call)
        self._decoder = decoder()
        self._at = datetime.now(UTC)
        self._started = time.monotonic()
        self._ttft_ms: int | None = None
        self._chars = 0
        self._sent = False
        self._refusal: httpx.Response | None = None
        self._refusal_body = bytearray()

    async def run(self, connections: Connections) -> Reply:
        whole = asyncio.timeout(self._call.timeout_seconds)
        mishap = None
        try:
            async with whole, asyncio.timeout(self._call.backstop_seconds) as silence:
                await self._converse(connections, silence)
        except TimeoutError:
            mishap = self._late(whole.expired())
        except (httpx.RequestError, OSError) as error:
            mishap = self._broken(error)
        except asyncio.CancelledError:
            if self._decoder.stream.finish is None:
                raise  # otherwise only the usage is still out, and the reply is paid for
        stream = self._decoder.close()
        self._note_progress()
        text = without_thinking(stream.text, had_channel=stream.reasoned)
        fault = self._fault(stream, text, mishap)
        turned_away = self._refusal is not None or not self._sent
        model_id, line = self._call.route.model_id, self._masker.line
        return Reply(
            text="" if fault else self._masker.known(text),
            cut=stream.ending == "cut" and not fault,
            fault=fault and fault.model_copy(update={"message": line(fault.message)}),
            finish_reason=stream.finish and line(stream.finish, _NAME_CHARS),
            model=stream.model and line(stream.model, _NAME_CHARS),
            usage=usage_of(self._endpoint, model_id, stream, turned_away=turned_away, at=self._at),
            ttft_ms=self._ttft_ms,
            duration_ms=self._elapsed_ms(),
        )

    async def _converse(self, connections: Connections, silence: asyncio.Timeout) -> None:
        def allow(seconds: float) -> None:
            if not silence.expired():
                seconds = min(seconds, self._call.backstop_seconds)
                silence.reschedule(asyncio.get_running_loop().time() + seconds)

        url = self._endpoint.url(self._request.path)
        if self._request.query:
            url = url.copy_merge_params(self._request.query)
        headers = self._endpoint.headers() | {"content-type": "application/json"}
        body = orjson.dumps(self._request.body)
        stream = self._decoder.stream
        async with connections.open(url, headers, body, self._note_sent) as response:
            if not response.is_success:
                self._refusal = response
                allow(_TRAILER_SECONDS)
            async for chunk in response.aiter_bytes():
                if self._refusal:
                    self._refusal_body += chunk
                    if len(self._refusal_body) > MAX_ERROR_BYTES:
                        break
                elif not stream.over:
                    finished = stream.finish
                    self._decoder.feed(chunk)
                    moved = self._note_progress()
                    if stream.over:
                        allow(_GOODBYE_SECONDS)
                    elif moved or stream.finish != finished:
                        allow(_TRAILER_SECONDS if stream.finish else self._call.backstop_seconds)

    def _note_sent(self) -> None:
        self._sent = True

    def _note_progress(self) -> bool:
        chars = self._decoder.stream.chars
        if chars == self._chars:
            return False
        if self._ttft_ms is None:
            self._progress.ttft_ms = self._ttft_ms = self._elapsed_ms()
        self._progress.chars = self._chars = chars
        return True

    def _fault(self, stream: Stream, text: str, mishap: Fault | None) -> Fault | None:
        """A `mishap` after the finish reason costs the usage at most, and never the answer."""
        name = self._endpoint.name
        if complaint := self._complaint(stream):
            required = self._call.cap_required
            return diagnose(complaint, self._endpoint, self._request, cap_required=required)
        if stream.too_large:
            message = f"The reply from {name} passed the limit of {MAX_REPLY_BYTES >> 20} MB."
            return _final("too-large", message, "Use another model, or a lower output cap.")
        if stream.finish is None:
            return mishap or self._unfinished(stream)
        detail = "".join(stream.refusal) or stream.finish_detail
        reason = f"{stream.finish}: {detail}" if detail else stream.finish
        if stream.ending == "blocked" or stream.refusal:
            message = f"{name} declined to answer ({reason})."
            return _final("blocked", message, "Use another model for this material.")
        if stream.ending in ("failed", None):
            kind: FaultKind = "server" if stream.ending else "bad-stream"
            message = f"{name} ended the reply without finishing it ({reason})."
            return _passing(kind, message, "Try again, or use another model.")
        return None if text.strip() else self._empty(stream)

    def _complaint(self, stream: Stream) -> Complaint | None:
        if self._refusal:
            body = self._refusal_body.decode(errors="replace")
            return Complaint(body, self._refusal.status_code, self._refusal.headers)
        return None if stream.error is None else Complaint(stream.error)

    def _unfinished(self, stream: Stream) -> Fault:
        remedy = "Try again, or use another model."
        if stream.broken:
            what = "an event that is not valid JSON"
        elif stream.chars:
            what = f"a stream that ended after {stream.chars:,} characters, with no finish reason"
        elif stream.stray:
            what = f"no model stream, but {page_text(stream.stray)}"
            remedy = self._endpoint.url_remedy
        else:
            what, remedy = "a stream that held no answer", self._silence_remedy()
        return _passing("bad-stream", f"{self._endpoint.name} answered 200 with {what}", remedy)

    def _empty(self, stream: Stream) -> Fault:
        name = self._endpoint.name
        what = "reasoning but no answer" if stream.reasoned or stream.text.strip() else "no answer"
        if stream.ending == "cut":
            message = f"{name} sent {what} before it ran out of output tokens ({stream.finish})."
            return _final("no-answer", message, "Raise the output cap, or use another model.")
        return _passing("no-answer", f"{name} sent {what}.", self._silence_remedy())

    def _silence_remedy(self) -> str:
        if self._endpoint.config and not self._chars:  # LM Studio answers an overflow this way
            return "Check the server's log, and that the prompt fits the model's loaded context."
        return "Try again, or use another model."

    def _late(self, out_of_time: bool) -> Fault:
        name, call = self._endpoint.name, self._call
        if out_of_time:
            message = f"{name} did not finish within {format_seconds(call.timeout_seconds)}."
            return _final("timeout", message, "Raise --timeout, or use a faster model.")
        message = f"{name} sent no text or reasoning for {format_seconds(call.backstop_seconds)}."
        return _passing("backstop", message, "Raise --backstop if the model is only slow.")

    def _broken(self, error: Exception) -> Fault:
        endpoint, cause = self._endpoint, describe(error)
        if not self._sent:
            message = f"Could not connect to {endpoint.name} at {endpoint.info.url}: {cause}"
            remedy = f"Check that the server is up and can be reached. {endpoint.url_remedy}"
            return _passing("connection", message, remedy)
        kind: FaultKind = "bad-stream" if self._chars else "connection"
        message = f"The connection to {endpoint.name} broke before the reply ended: {cause}"
        return _passing(kind, message, "Try again; if it recurs, check the network and the server.")

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._started) * 1000)


def _final(kind: FaultKind, message: str, remedy: str) -> Fault:
    return Fault(kind=kind, message=message, remedy=remedy)


def _passing(kind: FaultKind, message: str, remedy: str) -> Fault:
    return Fault(kind=kind, message=message, remedy=remedy, retryable=True)
