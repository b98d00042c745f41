"""Codex, in its exec mode.

No flag keeps out the instructions and skills in its home, so each session gets a new one. That
holds our settings and a link to the user's login, which Codex alone opens.
"""

import re
from base64 import b64decode
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import orjson
import tomlkit

from council.activities.providers import loose
from council.activities.providers.agents import faults
from council.activities.providers.agents.agent import (
    INSTRUCTIONS,
    SERVER,
    TOKEN_VARIABLE,
    Agent,
    Stop,
)
from council.activities.providers.agents.process import Runner
from council.rules.repository.tools import CALLS_A_TURN
from council.schemas.messages import Image, Message, Text
from council.schemas.usage import Cost, Tokens

_FLAGS = ("--json", "--skip-git-repo-check", "--ephemeral", "--ignore-rules")
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("browser_use", "computer_use", "multi_agent", "multi_agent_v2", "goals", "sleep_tool"),
    *("hooks", "apps", "plugins", "tool_suggest", "memories", "daemon_auto_start"),
    *("unbounded_connection_retries", "enable_request_compression"),
)
_SETTINGS: dict[str, Any] = {
    "sandbox_mode": "read-only",
    "approval_policy": "never",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "tool_output_token_limit": 100_000,  # our tools bound their own results, and say so
    "project_root_markers": [],
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "tools": {"experimental_request_user_input": {"enabled": False}},
    "features": dict.fromkeys(_FEATURES_OFF, False),
}
# Its list of models switches these on, whatever the settings say.
_PLAIN_MODEL: dict[str, Any] = {
    "apply_patch_tool_type": None,
    "tool_mode": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    # With no known window it never compacts, so material is never cut.
    "context_window": None,
    "max_context_window": None,
    "auto_compact_token_limit": None,
}
_BROKE_OFF = re.compile(r"stream disconnected(?!.*error sending request)|Incomplete response")
_OWN_TOOLS = ("command_execution", "file_change", "web_search", "collab_tool_call")


class Codex(Agent):
    NAME = "codex"
    PROGRAM = "codex"
    PACKAGE = "@openai/codex"
    EXAMPLE = "MODEL"
    SIGN_IN = "codex login"
    TESTED_VERSION = "0.177.3"
    OWN_VARIABLES = ("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE")
    STRAY_TURNS = 2 * CALLS_A_TURN  # each call counts as a turn

    _last_said = ""
    """Its latest message that was neither blank nor a remark, even one before a call."""
    _echo = ""
    """The same, once one of those has followed: a turn that ends so tells it again."""

    async def prepare(
        self, runner: Runner, prompt: Message, tools_url: str | None
    ) -> tuple[list[str], bytes]:
        home = _new_home(runner)
        settings = _SETTINGS | self._provider(runner.env)
        (home / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
        await self._check_login(runner)
        (models := home / "models.json").write_bytes(await self._plain_models(runner))
        (instructions := home / "instructions.txt").write_text(INSTRUCTIONS, encoding="utf-8")
        settings["model_catalog_json"] = str(models)
        settings["model_instructions_file"] = str(instructions)
        if self.told.cost.source == "subscription":  # the API refuses them to some accounts
            settings["model_reasoning_summary"] = "auto"  # so that thinking is not silence
        if self.effort:
            settings["model_reasoning_effort"] = self.effort
        if tools_url:
            server = {"url": tools_url, "bearer_token_env_var": TOKEN_VARIABLE, "required": True}
            settings["mcp_servers"] = {SERVER: server | {"default_tools_approval_mode": "approve"}}
        (home / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
        arguments = ["exec"]
        for number, image in enumerate(prompt.of(Image), 1):
            path = runner.scratch / f"picture-{number}.{image.media_type.rpartition('/')[2]}"
            path.write_bytes(b64decode(image.data))
            arguments += ["--image", f"../{path.name}"]  # the model is told this path
        arguments += [*_FLAGS, "--model", self.settings.route.model_id, "-"]
        return arguments, _with_legend(prompt).encode()

    def read(self, event: Mapping[str, Any]) -> None:
        told = self.told
        match event:
            case {"type": "turn.started"}:
                told.may_be_silent = True  # it tells only of whole items, so it has the backstop
            case {"item": {"type": str(kind)}} if kind in _OWN_TOOLS:
                raise Stop(faults.own_tool(self, kind))
            case {"item": {"type": "mcp_tool_call", "id": str(call), "tool": str(tool)}}:
                told.calls.add(call)
                told.calling_turns = len(told.calls)
                told.chars += len(tool)
                told.answer.clear()
            case {"type": "item.completed", "item": {"type": str(kind), "text": str(text)}}:
                told.chars += len(text)
                if kind == "agent_message":
                    self._read_message(text, event["item"].get("phase") == "commentary")
            case {"type": "turn.completed"}:
                told.tokens, told.finished = _tokens(loose.mapping(event.get("usage"))), True
            case {"type": "turn.failed", "error": {"message": str(words)}}:
                told.cut = "max_output_tokens" in words and bool(told.answer)
                told.error, told.finished = None if told.cut else words, True
                told.broke_off = told.error is not None and bool(_BROKE_OFF.search(words))

    def _read_message(self, text: str, is_remark: bool) -> None:
        """A remark is kept too, since it may be half an answer."""
        answer, said = self.told.answer, text.strip()
        kept = [piece.strip() for piece in answer]
        # An echo from before a call is no answer alone, but may be more of one than the remarks.
        # The events do not tell it from the same words written anew.
        is_spare = said == self._echo and (not kept or said in kept)
        if said not in ("", *kept[-1:]) and not is_spare:
            answer.append("\n\n" * bool(answer) + text)
        if said and not is_remark:
            self._last_said, self._echo = said, ""
        else:
            self._echo = self._last_said

    def _provider(self, env: Mapping[str, str]) -> dict[str, Any]:
        """Its usual one, whose retries cannot be set. Each try must have a receipt."""
        provider = {
            "name": "OpenAI",
            "requires_openai_auth": True,
            "request_max_retries": 0,
            "stream_max_retries": 0,
            "stream_idle_timeout_ms": round(self.settings.backstop_seconds * 1000),
        }
        if url := env.get("OPENAI_BASE_URL"):
            provider["base_url"] = url
        account = {"chatgpt_base_url": url} if (url := env.get("CHATGPT_BASE_URL")) else {}
        return account | {"model_provider": SERVER, "model_providers": {SERVER: provider}}

    async def _check_login(self, runner: Runner) -> None:
        """Its events do not say who pays, and without a login it would still send the prompt."""
        if runner.env.get("CODEX_API_KEY"):
            return
        said, ending = await runner.output("login", "status")
        if ending.code:
            raise Stop(faults.of_ending(self, ending))
        if "using ChatGPT" in said.decode(errors="replace") + ending.errors:
            self.told.cost = Cost(source="subscription")

    async def _plain_models(self, runner: Runner) -> bytes:
        listed, ending = await runner.output("debug", "models", "--bundled")
        try:
            models = [model | _PLAIN_MODEL for model in orjson.loads(listed)["models"]]
        except (ValueError, LookupError, TypeError):
            raise Stop(faults.of_ending(self, ending)) from None
        return orjson.dumps({"models": models})


def _with_legend(prompt: Message) -> str:
    """It puts all pictures first, so the text says which belongs where."""
    numbers = count(1)
    return "".join(
        part.text if isinstance(part, Text) else f" [This is Image #{next(numbers)}.]"
        for part in prompt.parts
        if isinstance(part, Text | Image)
    )


def _new_home(runner: Runner) -> Path:
    theirs = Path(runner.env.get("CODEX_HOME") or Path(runner.env.get("HOME", "/"), ".codex"))
    (home := runner.scratch / "home").mkdir()
    (home / "auth.json").symlink_to(theirs.absolute() / "auth.json")
    runner.env.update(HOME=str(home), CODEX_HOME=str(home))
    return home


def _tokens(usage: Mapping[str, Any]) -> Tokens | None:
    tokens = Tokens(
        input=loose.count(usage.get("input_tokens")),
        output=loose.count(usage.get("output_tokens")),
        reasoning=loose.count(usage.get("reasoning_output_tokens")),
        cache_read=loose.count(usage.get("cached_input_tokens")),
    )
    return tokens if tokens.input or tokens.output else None
