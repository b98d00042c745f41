"""Turns an agent CLI's last words into a fault with a next step."""

import re
import time

from council.activities.providers.agents.agent import Agent
from council.activities.providers.agents.process import Ending
from council.schemas.calls import Fault, FaultKind

_AGAIN = "Try again, or use another model."
_OTHER_MODEL = "Use another model for this material."
_UNKNOWN_FLAG = re.compile(
    r"^.*(unknown option|unexpected argument|unrecognized subcommand|is invalid\. allowed"
    r"|error loading config|failed to parse model_catalog).*$",
    re.I | re.M,
)
_STATUS = re.compile(r"(?:status:?|api error:) (\d{3})\b", re.I)
_USAGE_LIMIT = r"(?<!not your )usage limit|hit your .{0,30}limit|out of (extra )?usage"
_BILLING = r"credit balance|quota exceeded|insufficient_quota|out of credits|spend cap"
_SIGNED_OUT = r"not logged in|/login|(log|sign) in again|refresh token|invalid api key"
_OVERFLOW = r"prompt is too long|context window|exceeds the maximum length"
_NO_MODEL = r"selected model|model_not_found|model.{0,80}(does not exist|is not supported)"
_BLOCKED = r"usage polic|content[_ ]filter|was flagged|safeguards"
_CONNECTION = r"connect|error sending request|timed out|network"
_RATE_LIMIT = r"rate limit|limiting requests"
_SERVER = r"overloaded|high demand|at capacity|server error"


def refused_setting(agent: Agent, name: str) -> Fault:
    message = f"{agent.NAME} does not take {name}."
    return Fault(kind="parameter", message=message, remedy=f"Leave out {name}.", drop=name)


def own_tool(agent: Agent, tool: str) -> Fault:
    message = f"This version of {agent.NAME} kept a tool of its own on ({tool}), and was stopped."
    return Fault(kind="bad-request", message=message, remedy=_tested_version(agent))


def went_astray(agent: Agent, what: str) -> Fault:
    return Fault(kind="bad-request", message=f"{agent.NAME} {what}", remedy="Use another model.")


def unfinished(agent: Agent, reason: str) -> Fault:
    if reason == "refusal":
        message = f"{agent.NAME} declined to answer ({reason})."
        return Fault(kind="blocked", message=message, remedy=_OTHER_MODEL)
    message = f"{agent.NAME} ended the reply without finishing it ({reason})."
    return Fault(kind="bad-stream", message=message, remedy=_AGAIN, retryable=True)


def of_ending(agent: Agent, ending: Ending) -> Fault:
    """For a program that ended with no result among its events."""
    if found := _UNKNOWN_FLAG.search(ending.errors):
        if agent.effort and "--effort" in found[0]:
            return refused_setting(agent, "effort")
        message = f"This version of {agent.NAME} cannot be started as a seat: {found[0]}"
        return Fault(kind="bad-request", message=message, remedy=_tested_version(agent))
    lines = [line for line in ending.errors.splitlines() if line.strip()]
    words = " ".join(line for line in lines[-3:] if not line.startswith("WARNING:"))
    if re.search(f"{_SIGNED_OUT}|{_OVERFLOW}", words, re.I):
        return of_error(agent, words)
    return Fault(
        kind="bad-stream",
        message=f"{agent.NAME} ended with code {ending.code} and no answer. {words}".strip(),
        remedy=f"Check that `{agent.PROGRAM}` works in a terminal. {_tested_version(agent)}",
        retryable=ending.code not in (126, 127),
    )


def of_error(agent: Agent, words: str) -> Fault:
    """For a failure that the program itself reports."""
    found = _STATUS.search(words)
    status = agent.told.status or (int(found[1]) if found else None)

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words, re.I))

    def fault(kind: FaultKind, what: str, remedy: str, *, retryable: bool = False) -> Fault:
        message = f"{agent.NAME} {what}: {words}"
        return Fault(kind=kind, message=message, remedy=remedy, retryable=retryable, status=status)

    if agent.told.resets_at or says(_USAGE_LIMIT):
        remedy = "Once it resets, `council retry` asks only for what is missing."
        wait = agent.told.resets_at and max(agent.told.resets_at - time.time(), 1)
        limited = fault("rate-limit", "is at its usage limit", remedy, retryable=bool(wait))
        return limited.model_copy(update={"retry_after": wait})
    if status == 402 or says(_BILLING):
        return fault("billing", "has no credit", "Add credit to the account that it signs in to.")
    if status == 401 or says(_SIGNED_OUT):
        return fault("auth", "is not signed in", f"Run `{agent.SIGN_IN}`, then `council retry`.")
    if says(_OVERFLOW):
        return fault("overflow", "cannot fit the prompt", "Send less, or use a larger model.")
    if agent.effort and status in (400, None) and says(r"\beffort\b"):
        said = {"message": f"{agent.NAME}'s model refused that effort: {words}"}
        return refused_setting(agent, "effort").model_copy(update=said)
    if status == 404 or says(_NO_MODEL):
        remedy = f"Name one that /model lists in `{agent.PROGRAM}`."
        return fault("unknown-model", "cannot use that model", remedy)
    if says(_BLOCKED):
        return fault("blocked", "declined to answer", _OTHER_MODEL)
    if says("idle timeout"):
        remedy = "Raise --backstop if the model is only slow."
        return fault("backstop", "heard nothing from its model", remedy, retryable=True)
    if status == 429 or says(_RATE_LIMIT):
        return fault("rate-limit", "is rate limited", _AGAIN, retryable=True)
    if (status or 0) >= 500 or says(_SERVER):
        return fault("server", "met a server error", _AGAIN, retryable=True)
    if agent.told.broke_off:
        again = not says("max_output_tokens")  # it would meet the same cap, and be paid for again
        return fault("bad-stream", "lost its model's reply halfway", _AGAIN, retryable=again)
    if status is None and says(_CONNECTION):
        remedy = "Check the network, and any proxy."
        return fault("connection", "could not reach its model", remedy, retryable=True)
    return fault("bad-request", "failed", _AGAIN)


def _tested_version(agent: Agent) -> str:
    return f"Update it, or install {agent.TESTED_VERSION}, the version that is tested."
