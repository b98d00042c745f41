"""The HTTP backend. It sends one request, watches the stream, and builds the reply."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import httpx
import orjson

from council.activities.providers import cloud_requests, loose
from council.activities.providers.backend import Progress, counts_as_cut, cut_remedy
from council.activities.providers.complaints import MAX_ERROR_BYTES, Complaint, diagnose, page_text
from council.activities.providers.connections import Connections, describe, misconfiguration
from council.activities.providers.countdown import Countdown, countdown
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.masking import Masker
from council.activities.providers.pricing import UNBILLED, usage_of
from council.activities.providers.thinking import without_thinking
from council.activities.providers.wires import anthropic, choice, gemini, openai, responses, turns
from council.activities.providers.wires.decoder import Decoder, Stream
from council.activities.providers.wires.request import STRUCTURED, WireRequest
from council.rules.money.sizes import size_of
from council.rules.text.printable import format_seconds
from council.schemas.calls import CallSettings, Fault, FaultKind, Reply, Wire
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_REPLY_BYTES
from council.schemas.messages import Message, Original, Part, Reasoning, Text, Tool, ToolCall

_Builder = Callable[[Sequence[Message], Sequence[Tool], CallSettings], WireRequest]
WIRES: dict[Wire, tuple[_Builder, Callable[[], Decoder]]] = {
    "openai": (openai.build, openai.OpenAIDecoder),
    "responses": (responses.build, responses.ResponsesDecoder),
    "anthropic": (anthropic.build, anthropic.AnthropicDecoder),
    "gemini": (gemini.build, gemini.GeminiDecoder),
}

_TRAILER_SECONDS = 10.0  # for an error's body, or the usage that follows a finish reason
_GOODBYE_SECONDS = 0.1  # for the end of the body, which lets the connection be used again
_PROMPTLY_SECONDS = 10.0  # a failure that takes longer may have come after billed work
_LONG_STALL_SECONDS = 5.0  # servers hang up on a client that has stopped reading
_GAVE_UP_WAITING = (504, 524)  # a gateway's word, while the model behind it may work on
_NAME_CHARS = 200


@dataclass(frozen=True)
class HttpBackend:
    endpoint: Endpoint
    connections: Connections
    masker: Masker
    priced_at: datetime | None = None
    """The moment whose prices apply: by default, the call's start."""

    async def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        settings: CallSettings,
        progress: Progress,
    ) -> Reply:
        if self.endpoint.config and not self.endpoint.config.structured_output:
            settings = settings.model_copy(update={"reply_schema": None})
        usual = cloud_requests.wire_for(self.endpoint, settings.route.model_id)
        endpoint = replace(self.endpoint, wire=usual)
        turns_so_far, served = cloud_requests.as_served(endpoint, messages, settings)
        wire, optional = choice.choose(usual, turns_so_far, tools, served)
        request = WIRES[wire][0](turns_so_far, tools, served)
        request.optional |= optional
        request.measure = lambda: size_of(messages, tools)
        url = cloud_requests.address(endpoint, request, settings)
        url = url.copy_merge_params(request.query) if request.query else url

        async def send(signed: Endpoint) -> Reply:
            backend = replace(self, endpoint=signed)
            return await _Exchange(backend, wire, url, request, settings, progress).run()

        started = time.monotonic()
        try:
            endpoint = await endpoint.signed_in()
            reply = await send(endpoint)
            # Only a refusal has a status, so no model has worked yet.
            renewed = await endpoint.signed_in_again(reply.fault.status if reply.fault else None)
        except CouncilError as error:
            if error.code != "MISSING_KEY":
                raise
            # It worked when the run began. Final, a lapsed login would cost every seat at once.
            fault = _passing("connection", self.masker.line(error.message), error.hint)
            spent = round((time.monotonic() - started) * 1000)
            return Reply(fault=fault, usage=UNBILLED, duration_ms=spent)
        return await send(renewed) if renewed else reply


class _Exchange:
    def __init__(
        self,
        backend: HttpBackend,
        wire: Wire,
        url: httpx.URL,
        request: WireRequest,
        settings: CallSettings,
        progress: Progress,
    ) -> None:
        self._endpoint = backend.endpoint
        self._connections = backend.connections
        self._masker = backend.masker
        self._at = backend.priced_at or datetime.now(UTC)
        self._wire = wire
        self._url = url
        self._request = request
        self._settings = settings
        self._progress = progress
        self._decoder = WIRES[wire][1]()
        self._started = time.monotonic()
        self._sent = False
        self._heard = False
        self._broke = False
        self._refusal: httpx.Response | None = None
        self._refusal_body = bytearray()
        progress.reply = self._text_so_far

    async def run(self) -> Reply:
        settings, mishap = self._settings, None
        try:
            async with (
                countdown(settings.timeout_seconds) as whole,
                countdown(settings.backstop_seconds) as silence,
            ):
                await self._converse(silence)
        except (httpx.RequestError, OSError) as error:  # of which TimeoutError is one
            late = whole.expired or silence.expired
            mishap = self._late(whole.expired) if late else self._broken(error)
            self._broke = not late
        except asyncio.CancelledError:
            if self._decoder.stream.finish is None:
                raise  # otherwise only the usage is still out, and the reply is paid for
        stream = self._decoder.close()
        self._note_progress()
        self._infer_ending(stream)
        cut = stream.ending == "cut"
        text = without_thinking(stream.text, had_channel=bool(stream.reasoning), cut=cut)
        calls = self._decoder.tool_calls() if self._request.has_tools else []
        fault = self._fault(stream, text, bool(calls), mishap)
        if fault and whole.stall() > _LONG_STALL_SECONDS and self._hung_up(stream, fault):
            message = f"The connection to {self._endpoint.name} was lost while we were not running."
            fault = _passing("interrupted", message, "Keep the machine awake during a run.")
        usage = usage_of(
            self._endpoint,
            settings.route.model_id,
            stream,
            turned_away=self._did_no_work(stream),
            at=self._at,
            routed=settings.route.price,
            priced_as=settings.route.priced_as,
        )
        line = self._masker.line
        return Reply(
            text="" if fault else self._masker.known(text),
            message=None if fault else self._message(stream, text, calls),
            cut=counts_as_cut(cut, fault),
            fault=fault and fault.model_copy(update={"message": line(fault.message)}),
            finish_reason=stream.finish and line(stream.finish, _NAME_CHARS),
            model=stream.model and line(stream.model, _NAME_CHARS),
            usage=usage,
            ttft_ms=self._progress.ttft_ms,
            duration_ms=self._elapsed_ms(),
        )

    def _message(self, stream: Stream, text: str, calls: list[ToolCall]) -> Message:
        parts: list[Part] = []
        if reasoning := loose.whole("".join(stream.reasoning)):
            parts.append(Reasoning(text=reasoning))
        parts += [Text(text=text)] if text.strip() else []
        items = loose.encodable(self._decoder.original())
        message = Message(
            role="assistant",
            parts=[*parts, *self._decoder.images(), *calls],
            original=Original(author=turns.author(self._wire, self._settings.route), items=items),
        )
        written = message.model_dump_json()
        masked = self._masker.known(written)
        return message if masked == written else Message.model_validate_json(masked)

    async def _converse(self, silence: Countdown) -> None:
        backstop = self._settings.backstop_seconds

        def allow(seconds: float) -> None:
            silence.restart(min(seconds, backstop))

        def await_output() -> None:
            silence.restart(None if self._may_think_unseen else backstop)

        def note_sent() -> None:
            self._sent = True
            await_output()

        url, body = self._url, orjson.dumps(self._request.body)
        headers, ca_file = self._endpoint.headers(url, body), self._endpoint.ca_file
        stream = self._decoder.stream
        async with self._connections.open(url, headers, body, note_sent, ca_file) as response:
            if not response.is_success:
                self._refusal = response
                allow(_TRAILER_SECONDS)
            async for chunk in response.aiter_bytes():
                if self._refusal:
                    self._refusal_body += chunk
                    if len(self._refusal_body) > MAX_ERROR_BYTES:
                        break
                elif not stream.over:
                    before, self._heard = (stream.finish, stream.thinking_unseen), True
                    self._decoder.feed(chunk)
                    moved = self._note_progress()
                    if stream.over:
                        allow(_GOODBYE_SECONDS)
                    elif moved or (stream.finish, stream.thinking_unseen) != before:
                        if stream.finish:
                            allow(_TRAILER_SECONDS)
                        else:
                            await_output()

    @property
    def _may_think_unseen(self) -> bool:
        """Then silence is no sign of a hang, and only the timeout applies."""
        stream = self._decoder.stream
        return stream.thinking_unseen or not (self._request.shows_thinking or stream.parts)

    def _did_no_work(self, stream: Stream) -> bool:
        """Whether the request was turned away before the model began."""
        prompt = self._elapsed_ms() < _PROMPTLY_SECONDS * 1000
        if self._refusal:
            return prompt or self._refusal.status_code not in _GAVE_UP_WAITING
        if stream.error is not None and not (stream.chars or stream.thinking_unseen):
            return prompt or self._request.shows_thinking
        return not self._sent or (self._broke and prompt and not self._heard)

    def _hung_up(self, stream: Stream, fault: Fault) -> bool:
        unfinished = stream.finish is None and stream.error is None and not self._refusal
        return self._sent and unfinished and fault.kind in ("connection", "bad-stream")

    def _infer_ending(self, stream: Stream) -> None:
        """Some servers give no finish reason. Their last counts and end mark stand for one."""
        is_missing = stream.finish is None and stream.ended_in_order
        is_doubtful = stream.finish == "completed"  # llama.cpp's Responses say so of a cut reply
        if (is_missing or (is_doubtful and self._wire == "responses")) and stream.tokens_final:
            tokens, cap = stream.tokens, self._request.cap
            assert tokens
            # Exactly full: a reply that passes the context only shows that figure to be wrong.
            full = self._settings.route.context == tokens.input + tokens.output
            full |= cap is not None and tokens.output >= cap
            stream.ending = "cut" if full else "normal"

    def _text_so_far(self) -> str:
        stream = self._decoder.stream
        text = without_thinking(stream.text, had_channel=bool(stream.reasoning), cut=True)
        return self._masker.known(text)

    def _note_progress(self) -> bool:
        chars = self._decoder.stream.chars
        if chars == self._progress.chars:
            return False
        if self._progress.ttft_ms is None:
            self._progress.ttft_ms = self._elapsed_ms()
        self._progress.chars = chars
        return True

    def _fault(
        self, stream: Stream, text: str, calls_tools: bool, mishap: Fault | None
    ) -> Fault | None:
        """A `mishap` after the finish reason costs the usage at most, and never the answer."""
        name = self._endpoint.name
        if complaint := self._complaint(stream):
            return diagnose(complaint, self._endpoint, self._request, self._settings)
        if stream.too_large:
            message = f"The reply from {name} passed the limit of {MAX_REPLY_BYTES >> 20} MB."
            return _final("too-large", message, "Use another model, or a lower output cap.")
        if stream.finish is None and stream.ending is None:
            return mishap or self._unfinished(stream)
        detail = "".join(stream.refusal) or stream.finish_detail
        reason = ": ".join(filter(None, [stream.finish, detail]))
        if stream.ending == "blocked" or stream.refusal:
            message = f"{name} declined to answer ({reason})."
            return _final("blocked", message, "Use another model for this material.")
        if stream.ending == "off-schema" and STRUCTURED in self._request.optional:
            message = f"{name} could not hold its reply to the schema ({reason})."
            remedy = f"Ask again without {STRUCTURED}."
            return Fault(kind="parameter", message=message, remedy=remedy, drop=STRUCTURED)
        if calls_tools and stream.ending in ("normal", "cut", "tools"):
            message = f"{name} called a tool where it had to answer."
            is_late = self._settings.forbids_tools
            return _passing("no-answer", message, "Use another model.") if is_late else None
        if stream.ending not in ("normal", "cut"):
            kind: FaultKind = "server" if stream.ending == "failed" else "bad-stream"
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
        what = "reasoning but no answer" if stream.reasoning or stream.text.strip() else "no answer"
        if stream.ending == "cut":
            why = f" ({stream.finish})" if stream.finish else ""
            message = f"{name} sent {what} before it ran out of output tokens{why}."
            return _final("no-answer", message, cut_remedy(self._settings.route))
        return _passing("no-answer", f"{name} sent {what}.", self._silence_remedy())

    def _silence_remedy(self) -> str:
        # LM Studio answers an overflow this way.
        if self._endpoint.config and not (self._endpoint.cloud or self._progress.chars):
            return "Check the server's log, and that the prompt fits the model's loaded context."
        return "Try again, or use another model."

    def _late(self, out_of_time: bool) -> Fault:
        name, settings = self._endpoint.name, self._settings
        if out_of_time:
            message = f"{name} did not finish within {format_seconds(settings.timeout_seconds)}."
            return _final("timeout", message, "Raise --timeout, or use a faster model.")
        silence = format_seconds(settings.backstop_seconds)
        message = f"{name} sent no text or reasoning for {silence}."
        return _passing("backstop", message, "Raise --backstop if the model is only slow.")

    def _broken(self, error: Exception) -> Fault:
        endpoint, cause = self._endpoint, describe(error)
        if not self._sent:
            message = f"Could not connect to {endpoint.name} at {endpoint.info.url}: {cause}"
            if correction := misconfiguration(error):
                return _final("connection", message, correction)
            remedy = f"Check that the server is up and can be reached. {endpoint.url_remedy}"
            return _passing("connection", message, remedy)
        kind: FaultKind = "bad-stream" if self._progress.chars else "connection"
        message = f"The connection to {endpoint.name} broke before the reply ended: {cause}"
        return _passing(kind, message, "Try again; if it recurs, check the network and the server.")

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._started) * 1000)


def _final(kind: FaultKind, message: str, remedy: str) -> Fault:
    return Fault(kind=kind, message=message, remedy=remedy)


def _passing(kind: FaultKind, message: str, remedy: str) -> Fault:
    return Fault(kind=kind, message=message, remedy=remedy, retryable=True)
