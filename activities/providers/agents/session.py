"""The agent backend. It runs one whole session of a CLI, and builds the reply."""

import asyncio
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

from council.activities.providers import loose
from council.activities.providers.agents import faults
from council.activities.providers.agents.agent import TOKEN_VARIABLE, Agent, Stop
from council.activities.providers.agents.installed import KINDS, Installed
from council.activities.providers.agents.process import LineTooLong, Runner
from council.activities.providers.backend import Progress, Toolbox, counts_as_cut, cut_remedy
from council.activities.providers.countdown import Countdown, countdown
from council.activities.providers.masking import Masker
from council.activities.providers.pricing import UNBILLED
from council.rules.calls.agents import takes_cap
from council.rules.text.printable import format_seconds
from council.schemas.calls import CallSettings, Fault, Reply
from council.schemas.limits import MAX_REPLY_BYTES
from council.schemas.messages import Message, Text, Tool
from council.schemas.usage import Usage

_LAG_SECONDS = 5
_LEAST_START_SECONDS = 30  # a large program on a busy machine, whatever the backstop
_GOODBYE_SECONDS = 5
_PROMPTLY_SECONDS = 10  # a failure that takes longer may have come after billed work
_REFUSALS = ("auth", "billing", "rate-limit", "unknown-model", "parameter", "overflow")
_NAME_CHARS = 200


@dataclass(frozen=True)
class AgentBackend:
    installed: Installed
    masker: Masker
    toolbox: Toolbox | None

    async def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        settings: CallSettings,
        progress: Progress,
    ) -> Reply:
        (prompt,) = messages  # a session never hands a turn back, so no conversation builds up
        backend = replace(self, toolbox=None) if settings.forbids_tools else self
        session = _Session(backend, KINDS[settings.route.provider](settings), progress)
        return await session.run(prompt, tools if backend.toolbox else ())


class _Session:
    def __init__(self, backend: AgentBackend, agent: Agent, progress: Progress) -> None:
        self._backend = backend
        self._agent = agent
        self._progress = progress
        self._program = backend.installed.program(agent.NAME)
        self._env = backend.installed.environment(agent.NAME)
        self._started = time.monotonic()
        self._heard = False
        self._news = asyncio.Event()
        self._bug: Exception | None = None
        self._masker = backend.masker.with_variables(self._env)
        progress.reply = lambda: self._masker.known(agent.told.so_far)

    async def run(self, prompt: Message, tools: Sequence[Tool]) -> Reply:
        settings, told = self._agent.settings, self._agent.told
        if name := self._refused_setting():
            return self._reply(faults.refused_setting(self._agent, name))
        mishap: Fault | None = None
        try:
            async with (
                countdown(settings.timeout_seconds) as whole,
                countdown(max(settings.backstop_seconds, _LEAST_START_SECONDS)) as silence,
            ):
                mishap = await self._hold(prompt, tools, silence)
        except TimeoutError:
            mishap = self._late(whole.expired)
        except Stop as stop:
            mishap = stop.fault
        except LineTooLong:
            mishap = self._too_large()
        except asyncio.CancelledError:
            if not told.finished:
                raise  # otherwise only its exit is still out, and the reply is paid for
        if self._bug and not told.finished:
            raise self._bug
        return self._reply(self._fault() if told.finished else mishap)

    def _refused_setting(self) -> str | None:
        settings = self._agent.settings
        wanted, without = settings.wanted, settings.without
        given = {
            "temperature": wanted.temperature is not None,
            "extra body fields": bool(wanted.body),
            "the output cap": bool(wanted.max_output_tokens) and not takes_cap(settings.route),
        }
        return next((name for name in given if given[name] and name not in without), None)

    async def _hold(self, prompt: Message, tools: Sequence[Tool], silence: Countdown) -> Fault:
        """Returns what to say if the program gave no result."""
        async with AsyncExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="council-", ignore_cleanup_errors=True)
            runner = Runner(self._program, self._env, Path(stack.enter_context(folder)))
            url = None
            if tools:
                # The MCP library takes long enough to load that heartbeats would be missed.
                await asyncio.to_thread(import_module, f"{__package__}.tool_server")
                from council.activities.providers.agents.tool_server import serving

                served = serving(tools, partial(self._answer, silence))
                url, self._env[TOKEN_VARIABLE] = await stack.enter_async_context(served)
                self._masker = self._backend.masker.with_variables(self._env)
            arguments, given = await self._agent.prepare(runner, prompt, url)
            ending = await runner.run(arguments, given, lambda line: self._read(line, silence))
            return faults.of_ending(self._agent, ending)

    async def _answer(
        self, silence: Countdown, name: str, arguments: str, about: Mapping[str, object]
    ) -> str:
        assert self._backend.toolbox
        if self._agent.CALL_ID and (call := about.get(self._agent.CALL_ID)):
            await self._hear_of(str(call))
        silence.restart(None)
        try:
            return await self._backend.toolbox.answer(name, arguments, self._agent.told.turn)
        except Exception as error:  # the library would only tell the model
            self._bug = error
            raise
        finally:
            self._await_output(silence)

    async def _hear_of(self, call: str) -> None:
        """A call can overtake the events before it, and would then count in the turn before."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAG_SECONDS):
                while call not in self._agent.told.calls:
                    self._news.clear()
                    await self._news.wait()

    def _read(self, line: bytes, silence: Countdown) -> None:
        told, toolbox = self._agent.told, self._backend.toolbox
        if self._bug:
            raise self._bug
        event = loose.parse(line.decode(errors="replace"))
        if told.finished or not isinstance(event, dict):
            return
        before = told.chars, told.turn, told.may_be_silent, told.finished, self._heard
        self._heard = True
        self._agent.read(event)
        self._news.set()
        if told.chars > MAX_REPLY_BYTES:
            raise Stop(self._too_large())
        most = (toolbox.reading_turns if toolbox else 0) + self._agent.STRAY_TURNS
        if (told.calling_turns > most or (toolbox and toolbox.is_overrun)) and not told.finished:
            message = f"{self._agent.NAME} went on calling tools where it had to answer."
            raise Stop(Fault(kind="no-answer", message=message, remedy="Use another model."))
        if told.chars and self._progress.ttft_ms is None:
            self._progress.ttft_ms = self._elapsed_ms()
        self._progress.chars = told.chars
        if before != (told.chars, told.turn, told.may_be_silent, told.finished, True):
            self._await_output(silence)

    def _await_output(self, silence: Countdown) -> None:
        told = self._agent.told
        if told.finished:
            silence.restart(_GOODBYE_SECONDS)
        else:
            silence.restart(None if told.may_be_silent else self._agent.settings.backstop_seconds)

    def _fault(self) -> Fault | None:
        told, route = self._agent.told, self._agent.settings.route
        if told.error:
            return faults.of_error(self._agent, told.error)
        if "".join(told.answer).strip():
            return None
        return Fault(
            kind="no-answer",
            message=f"{self._agent.NAME} sent no answer.",
            remedy=cut_remedy(route) if told.cut else "Try again, or use another model.",
            retryable=not told.cut,
        )

    def _reply(self, fault: Fault | None) -> Reply:
        told, line = self._agent.told, self._masker.line
        text = "" if fault else self._masker.known(loose.whole("".join(told.answer)))
        is_free = fault and self._did_no_work(fault)
        return Reply(
            text=text,
            message=None if fault else Message(role="assistant", parts=[Text(text=text)]),
            cut=counts_as_cut(told.cut, fault),
            fault=fault and fault.model_copy(update={"message": line(fault.message)}),
            finish_reason=told.finish_reason and line(told.finish_reason, _NAME_CHARS),
            model=told.model and line(told.model, _NAME_CHARS),
            usage=UNBILLED if is_free else Usage(tokens=told.tokens, cost=told.cost),
            ttft_ms=self._progress.ttft_ms,
            duration_ms=self._elapsed_ms(),
        )

    def _did_no_work(self, fault: Fault) -> bool:
        told = self._agent.told
        if told.chars or told.tokens or told.turn:
            return False
        if not self._heard or fault.kind in _REFUSALS:
            return fault.kind not in ("timeout", "backstop")
        is_prompt = self._elapsed_ms() < _PROMPTLY_SECONDS * 1000
        return is_prompt and bool(told.error) and not told.broke_off and fault.kind != "backstop"

    def _late(self, out_of_time: bool) -> Fault:
        name, settings = self._agent.NAME, self._agent.settings
        if out_of_time:
            message = f"{name} did not finish within {format_seconds(settings.timeout_seconds)}."
            remedy = "Raise --timeout, which covers all of an agent's turns."
            return Fault(kind="timeout", message=message, remedy=remedy)
        silence = format_seconds(settings.backstop_seconds)
        message = f"{name} sent no text or reasoning for {silence}."
        remedy = "Raise --backstop if the model is only slow."
        return Fault(kind="backstop", message=message, remedy=remedy, retryable=True)

    def _too_large(self) -> Fault:
        message = f"The reply from {self._agent.NAME} passed {MAX_REPLY_BYTES >> 20} MB."
        return Fault(kind="too-large", message=message, remedy="Use another model.")

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._started) * 1000)
