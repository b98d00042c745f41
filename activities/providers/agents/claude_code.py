"""Claude Code, in its print mode."""

from collections.abc import Mapping
from typing import Any

import orjson

from council.activities.providers.agents import faults
from council.activities.providers.agents.agent import (
    INSTRUCTIONS,
    SERVER,
    TOKEN_VARIABLE,
    Agent,
    Stop,
)
from council.activities.providers.agents.process import Runner
from council.activities.providers.loose import count, mapping, mappings, number, string
from council.activities.providers.wires.anthropic import AnthropicDecoder, tokens_in
from council.activities.providers.wires.turns import joined
from council.schemas.calls import Fault
from council.schemas.messages import Image, Message, Text
from council.schemas.usage import Cost

# Not --bare, which ignores a subscription, nor --safe-mode, which would drop our server too.
_FLAGS = (
    *("--print", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
    *("--restricted", "--strict-mcp-config", "--disable-slash-commands"),
    *("--tools", "", "--permission-mode", "dontAsk", "--system-prompt", INSTRUCTIONS),
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the material may be read from disk
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_COMPACT": "1",  # material is never cut
    "ENABLE_TOOL_SEARCH": "false",
    # Each try must have a receipt.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
}
_BILLED_BY_TOKEN = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_")
_OURS = f"mcp__{SERVER}"


class ClaudeCode(Agent):
    NAME = "claude-code"
    PROGRAM = "claude"
    PACKAGE = "@anthropic-ai/claude-code"
    EXAMPLE = "opus"
    SIGN_IN = "claude auth login"
    TESTED_VERSION = "2.1.358"
    OWN_VARIABLES = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")
    CALL_ID = "claudecode/toolUseId"
    STRAY_TURNS = 6

    _has_key = False
    _has_tools = False
    _uses_overage = False
    _begun = ""
    """The text that its latest message goes on from, as after a cut or a broken stream."""
    _began_call = False
    """In its latest message."""
    _has_dropped_some = False

    async def prepare(
        self, runner: Runner, prompt: Message, tools_url: str | None
    ) -> tuple[list[str], bytes]:
        self._has_key = any(name.startswith(_BILLED_BY_TOKEN) for name in runner.env)
        runner.env.update(_VARIABLES)
        runner.env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(self.settings.max_output_tokens)
        arguments = [*_FLAGS, "--model", self.settings.route.model_id]
        arguments += ["--effort", self.effort] if self.effort else []
        if tools_url:
            self._has_tools = True
            signed = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}  # which it expands
            server = {"type": "http", "url": tools_url, "headers": signed, "alwaysLoad": True}
            arguments += ["--mcp-config", orjson.dumps({"mcpServers": {SERVER: server}}).decode()]
            arguments += ["--allowedTools", _OURS]
        content = [_block(part) for part in joined(prompt) if isinstance(part, Text | Image)]
        message = {"type": "user", "message": {"role": "user", "content": content}}
        return arguments, orjson.dumps(message) + b"\n"

    def read(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"type": "system", "subtype": "init", "tools": list(tools)}:
                self._check_tools(list(map(str, tools)))
            case {"type": "stream_event", "event": dict(streamed)}:
                self._read_stream(streamed)
            case {"type": "assistant", "error": "max_output_tokens"}:
                self.told.cut = True
            case {"type": "assistant", "error": str(), "message": {"content": list(blocks)}}:
                # Its own words, which the result repeats. But it would go on without a picture.
                words = " ".join(string(block.get("text")) for block in mappings(blocks))
                if "image" in words.lower():
                    raise Stop(faults.went_astray(self, f"could not send a picture: {words}"))
            case {"type": "system", "subtype": "model_fallback"}:
                raise Stop(faults.went_astray(self, f"changed its model: {event.get('content')}"))
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self.told.model = string(message.get("model")) or None
                self._read_blocks(blocks)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._read_limit(limit)
            case {"type": "result"}:
                self._read_result(event)

    def _check_tools(self, tools: list[str]) -> None:
        if foreign := [tool for tool in tools if not tool.startswith(f"{_OURS}__")]:
            raise Stop(faults.own_tool(self, foreign[0]))
        if self._has_tools and not tools:  # it would go on, and seem to have chosen not to read
            message = f"{self.NAME} did not connect to the council's tools."
            remedy = "Check that its managed settings allow MCP servers, or run without --repo."
            raise Stop(Fault(kind="bad-request", message=message, remedy=remedy, retryable=True))

    def _read_stream(self, streamed: dict[str, Any]) -> None:
        told = self.told
        match streamed:
            case {"type": "message_start"}:
                told.turn, self._begun = (told.turn or 0) + 1, "".join(told.answer)
                self._began_call = False
            case {"type": "content_block_start", "content_block": {"type": str(kind)} as block}:
                told.may_be_silent = "thinking" in kind
                if kind == "tool_use":
                    told.calls.add(string(block.get("id")))
                    told.calling_turns += not self._began_call
                    self._began_call = True
            case {"type": "content_block_delta", "delta": dict(delta)}:
                told.writing += string(delta.get("text"))
                told.chars += sum(
                    len(string(delta.get(k))) for k in ("text", "thinking", "partial_json")
                )
            case {"type": "content_block_stop"}:
                told.may_be_silent = False
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                told.finish_reason, ending = reason, AnthropicDecoder.ENDINGS.get(reason)
                # It would go on after these, and the joined pieces would pass for one whole reply.
                if ending not in ("normal", "cut", "tools"):
                    raise Stop(faults.unfinished(self, reason))
                if ending == "tools":  # if there was no call, it takes the message back
                    told.answer[:] = [self._begun]

    def _read_blocks(self, blocks: list[Any]) -> None:
        """It goes on by itself after a cut, and its result then holds only the last piece."""
        self.told.writing = ""
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self.told.answer.append(text)
                case {"type": "tool_use"}:
                    self._drop_answer()

    def _drop_answer(self) -> None:
        """Not where a call begins: if that is cut off, it goes on from the text before it."""
        self._has_dropped_some |= bool(self._begun.strip())
        self.told.answer, self._begun = [], ""

    def _is_partial(self) -> bool:
        """It ends as if all were well, though it left an answer to call a tool, or added none."""
        begun = self._begun.strip()
        return self._has_dropped_some or bool(begun and begun == "".join(self.told.answer).strip())

    def _read_limit(self, limit: dict[str, Any]) -> None:
        """Only a subscription has these."""
        self._uses_overage |= bool(limit.get("isUsingOverage"))
        self.told.cost = Cost() if self._uses_overage else Cost(source="subscription")
        is_stopped = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
        self.told.resets_at = number(limit.get("resetsAt")) if is_stopped else None

    def _read_result(self, result: Mapping[str, Any]) -> None:
        told, tokens = self.told, tokens_in(mapping(result.get("usage")))
        told.tokens = tokens if tokens.input or tokens.output else None
        # It gives a figure for a subscription too, and may fail before it has shown that it is one.
        is_billed = self._has_key or not result.get("is_error")
        dollars = number(result.get("total_cost_usd"))
        if dollars and is_billed and told.cost.source != "subscription":
            told.cost = Cost(amount=dollars, source="reported")
        if result.get("is_error") and not told.cut:
            told.error = str(result.get("result") or result.get("errors") or result.get("subtype"))
            told.status = count(result.get("api_error_status")) or None
        if self._began_call:  # it ended on a call that never happened
            self._drop_answer()
        told.cut, told.finished = told.cut or self._is_partial(), True


def _block(part: Text | Image) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {"type": "image", "source": source}
