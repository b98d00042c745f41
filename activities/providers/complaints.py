"""Reads a provider's error: what kind it is, whether to retry, and what to change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from council.activities.providers import loose
from council.activities.providers.cloud_requests import USUAL_PATH
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.hosted import WORKSPACE_ENV
from council.activities.providers.wires.choice import CHAT, RESPONSES
from council.activities.providers.wires.request import CAP_NAMES, MENTIONS, STRUCTURED, WireRequest
from council.rules.money.sizes import likely_tokens
from council.schemas.calls import TOOLS, CallSettings, Fault, FaultKind

MAX_ERROR_BYTES = 64 * 1024
_SMALLEST_CAP = 256  # below this, a paid reply would be of no use

_BILLING = (
    r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)"
    r"|organization_usage_limit_exceeded|billing_error|credit balance is too low"
    r"|reached your specified [\w ]*usage limits|spend(ing)? (limit|cap)"
    r"|credits are depleted|insufficient (balance|credit)|key limit exceeded|free-models-per-day"
    r"|billing_(not_active|hard_limit)|exceeded_current_quota|requires billing"
    r"|budget_exceeded|budget has been exceeded"
    r"|\blimit: 0\b(?!\.\d)|quota_?(limit_)?value': '0'"  # the plan has no quota for this model
)
_DAILY = r"quotaid': '[^']*perday|(tokens|requests) per day"
# More than a whole minute's allowance, so no wait makes room for it.
_OVER_ALLOWANCE = r"request too large for"
_WORKSPACE = r"anthropic-workspace-id|workspace .{0,80}not found"
_DATA_POLICY = r"data policy|guardrail restrictions|settings/privacy"
_NO_MEMORY = r"requires more system memory"
_BAD_KEY = r"api_key_invalid|api key (not valid|expired)|invalid_api_key|incorrect api key"
_OVERFLOW = (
    r"exceeds the context window|context_length_exceeded|maximum context length"
    r"|prompt is too long|input token count.{0,80}exceeds the maximum|exceed_context_size_error"
    r"|exceeds the available context size|exceed context limit"
    r"|greater than the context length|prompt too long|max(imum)? (prompt|context) length"
    r"|too_many_prompt_tokens|input is too long|exceeded model token limit"
    r"|reduce the length of the messages|longer than the (model's|maximum) (context|model) length"
)
# llama.cpp's, in mid-reply. By default its slots share one context, and it lists the whole size.
_SHARED_CONTEXT = r"context size has been exceeded"
_NO_TOOLS = (
    r"(support|enable|allow)\w* (for |the )?\W?(tool|function.call)|enable-auto-tool-choice"
    r"|(\btools?\b|tool.(use|call|choice)|function.call).{0,60}"
    r"(not (supported|enabled|allowed|available|permitted)|unsupported|requires)"
    r"|(unknown|unrecognized|unsupported|unexpected)[\w ]{0,30}\W{1,4}tools\b"
)
_NOT_ON_CHAT = (
    r"v1/responses|responses api|not a chat model|not accessible via the /chat"
    r"|not support the \S*/chat/completions"
)
_OTHER_PATH = r"supported on this route"
_BLOCKED = r"content[_ ]filter|(content|bio|misalignment)_policy|requires moderation|was flagged"
_NO_MODEL = (
    r"model_not_found|not a valid model|(invalid|unknown|no such) model|model_decommissioned"
    r"|\bmodel\b.{0,120}(not found|not exist|no longer|decommissioned|retired)"
    r"|supported (api )?model names|deploymentnotfound"
)
_CONTEXT_SIZE = r"maximum context length is (\d+)|context limit: \d+ \+ \d+ > (\d+)"
_PROMPT_SIZE = (
    r"(\d+) (?:of text input|in the messages)|has (\d+) input tokens|context limit: (\d+) \+"
)
_LARGEST_CAP = (
    r"(?:at most|or equal to|<=|\d >|range of \w+ is \[\d+,|maximum (?:value )?(?:is|of))"
    r" `?(\d+)"
)
# The status that an error would have had, for those that come inside a stream.
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# The codes of a failed response that blame the request, and come with no type.
_BAD_INPUT = re.compile(r"invalid_prompt|data_residency|(bio|misalignment)_policy|(\w+_)?image")


@dataclass(frozen=True)
class Complaint:
    body: str
    status: int | None = None
    """None for an error that came under 200."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def error(self) -> dict[str, Any]:
        value = loose.parse(self.body)
        outer = loose.mapping(next(reversed(loose.mappings(value)), value))
        holders = [outer, *loose.mappings(outer.get("choices"))]
        return next(filter(None, (loose.mapping(h.get("error")) for h in holders)), outer)

    @cached_property
    def words(self) -> str:
        error = self.error
        said = (loose.string(error.get(key)) for key in ("message", "error", "detail", "Message"))
        upstream = loose.string(loose.mapping(error.get("metadata")).get("raw"))
        words = next(filter(None, said), "") or page_text(self.body) or "no reason given"
        return f"{words} ({upstream})" if upstream else words

    @cached_property
    def code(self) -> int:
        if self.status:
            return self.status
        code = loose.count(self.error.get("status_code") or self.error.get("code"))
        names = (loose.string(self.error.get(key)) for key in ("code", "type"))
        otherwise = 400 if _BAD_INPUT.match(loose.string(self.error.get("code"))) else 500
        by_name = next(filter(None, map(_STATUS_BY_TYPE.get, names)), otherwise)
        return code if 400 <= code < 600 else by_name

    @property
    def is_auth(self) -> bool:
        if self.code in (400, 404) and self.says(_WORKSPACE):
            return True
        return self.code in (401, 403) or (self.code == 400 and self.says(_BAD_KEY))

    def auth_remedy(self, endpoint: Endpoint) -> str:
        if endpoint.vendor == "anthropic" and self.says(_WORKSPACE):
            return f"Set {WORKSPACE_ENV} to the id of a workspace that the key may use."
        return endpoint.key_remedy

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._searched) is not None

    def figure(self, pattern: str) -> int | None:
        found = re.search(pattern, self._searched)
        return loose.count(next(filter(None, found.groups()))) if found else None

    def summary(self, provider: str) -> str:
        how = f"answered {self.status}" if self.status else "sent an error"
        if 300 <= self.code < 400:
            return f"{provider} {how}, a redirect to {self.headers.get('location', 'nowhere')}"
        return f"{provider} {how}: {self.words}"

    def retry_after(self) -> float | None:
        if (millis := loose.number(self.headers.get("retry-after-ms"))) is not None:
            return millis / 1000
        header = self.headers.get("retry-after", "")
        if (seconds := loose.number(header)) is not None:
            return seconds
        try:
            when = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            details = loose.mappings(self.error.get("details"))
            delay = "".join(loose.string(detail.get("retryDelay")) for detail in details)
            return loose.number(delay.removesuffix("s"))
        when = when.replace(tzinfo=when.tzinfo or UTC)
        return max(0.0, (when - datetime.now(UTC)).total_seconds())

    @cached_property
    def _searched(self) -> str:
        """Some servers echo the request, whose text must not decide what went wrong."""
        error = self.error
        if problems := loose.mappings(error.get("detail")):
            return " ".join(f"{item.get('loc')} {item.get('msg')}" for item in problems).lower()
        facts = (error.get(key) for key in ("type", "code", "param", "details", "metadata"))
        return " ".join([self.words, *map(str, filter(None, facts))]).lower()[:MAX_ERROR_BYTES]


def page_text(body: str) -> str:
    """An HTML page's words without its markup; any other body as it is."""
    body = body[:MAX_ERROR_BYTES].strip()
    if not body.startswith("<"):
        return body
    return "an HTML page: " + re.sub(r"<[^<>]*>", " ", body).strip()


def diagnose(
    complaint: Complaint, endpoint: Endpoint, request: WireRequest, settings: CallSettings
) -> Fault:
    """The message is not masked yet."""
    code, says, name = complaint.code, complaint.says, endpoint.name

    def fault(kind: FaultKind, remedy: str, retry: bool = False, **change: Any) -> Fault:
        return Fault(
            kind=kind,
            message=complaint.summary(name),
            remedy=remedy,
            retryable=retry,
            status=complaint.status,
            retry_after=complaint.retry_after() if retry else None,
            **change,
        )

    def ordinary(kind: FaultKind, remedy: str, retry: bool = False) -> Fault:
        told = complaint.headers.get("x-should-retry", "")
        return fault(kind, remedy, {"true": True, "false": False}.get(told, retry))

    def without(parameter: str) -> Fault:
        return fault("parameter", f"Ask again without {parameter}.", drop=parameter)

    if code == 402 and says("in_flight_budget_exhausted"):
        return fault("rate-limit", f"Add credit at {name}, or run fewer seats at once.", True)
    if cap := _lower_cap(complaint, request.cap, request.measure()):
        return fault("parameter", f"Ask again for at most {cap:,} output tokens.", lower_cap=cap)
    if code == 402 or says(_BILLING):
        return fault("billing", f"Check your billing, credit and spend limits at {name}.")
    if code in (413, 429) and says(_OVER_ALLOWANCE):
        return fault("billing", f"Raise your plan's tokens a minute at {name}, or send less.")
    if code == 429 and says(_DAILY):
        rolling = "retry-after" in complaint.headers  # Gemini names a short delay all the same
        remedy = f"The daily quota at {name} is used up: wait, or raise it."
        return fault("rate-limit", remedy, rolling and not says("quotaid"))
    if code == 429:
        return ordinary("rate-limit", "Wait and try again, or run fewer seats at once.", True)
    if says(_SHARED_CONTEXT):
        one_at_a_time = f"set concurrency = 1 under [limits.{name}] in config.toml"
        return fault("overflow", f"Its calls share one context: enlarge it, or {one_at_a_time}.")
    if code == 413 or says(_OVERFLOW):
        return fault("overflow", "Shorten the material, or use a model with a larger context.")
    if code in (400, 403) and says(_BLOCKED):
        return fault("blocked", "Use another model for this material.")
    if code in (403, 404) and says(_DATA_POLICY):
        remedy = f"Your privacy settings at {name} rule this model out: change them, or the model."
        return fault("bad-request", remedy)
    if complaint.is_auth:
        return ordinary("auth", complaint.auth_remedy(endpoint))
    if says(_NO_MEMORY):
        return fault("server", f"Free memory for {name}, or use a smaller model.")
    if USUAL_PATH in request.optional and says(_OTHER_PATH):
        return without(USUAL_PATH)
    if CHAT in request.optional and code in (400, 404, 422) and says(_NOT_ON_CHAT):
        return without(CHAT)
    if RESPONSES in request.optional and code in (404, 405, 501) and not says(r"model|\bitem"):
        return without(RESPONSES)  # a relay that serves only chat

    refused = code in (400, 422)
    if TOOLS in request.optional and says(_NO_TOOLS) and not says(MENTIONS[STRUCTURED]):
        return without(TOOLS)
    carried = [parameter for parameter in MENTIONS if parameter in request.optional]
    # The user's own settings are the first suspects when named, and the last on a guess.
    named = [setting for setting, mention in request.chosen.items() if says(mention)]
    named += [parameter for parameter in carried if says(MENTIONS[parameter])]
    carried += reversed(request.chosen)
    # OpenRouter answers 404 when no upstream takes the parameters.
    if named and (refused or (code == 404 and says("requested parameters"))):
        return without(named[0])
    if (code < 500 and says(_NO_MODEL)) or (code in (404, 410) and says("model|no endpoints")):
        return ordinary("unknown-model", f"Choose a model that {name} still serves.")
    # A server may ignore the cap's other name, so under a ceiling that is never tried on a guess.
    kept = request.dear.union(CAP_NAMES if settings.cap_required else ())
    guesses = [parameter for parameter in carried if parameter not in kept]
    if refused and guesses and complaint.status:
        return without(guesses[0])
    if code in (501, 505):  # whatever answers there will never serve this
        return ordinary("bad-request", endpoint.url_remedy)
    if may_pass(code):
        return ordinary("server", f"Try again later, or use a model outside {name}.", True)
    if code < 400 or code in (404, 405):
        return ordinary("bad-request", endpoint.url_remedy)
    return ordinary("bad-request", f"Correct what {name} objects to, or use another model.")


def may_pass(status: int) -> bool:
    """Whether asking again later may get another answer."""
    return status in (408, 409, 429) or status >= 500


def _lower_cap(complaint: Complaint, sent: int | None, prompt_size: int) -> int | None:
    """A smaller output cap that the provider would take. Always smaller, so asking again ends."""
    if sent is None or complaint.code not in (400, 402, 413, 422, 429):
        return None
    cap = None
    if complaint.code == 402:
        # The balance falls while other seats run.
        cap = (complaint.figure(r"can only afford (\d+)") or 0) * 9 // 10
    elif complaint.code in (413, 429):
        limit, asked = complaint.figure(r"limit:? (\d+)"), complaint.figure(r"requested:? (\d+)")
        if limit and asked and complaint.says(_OVER_ALLOWANCE):
            # Not every limiter adds the cap to the prompt, so the prompt must leave room too.
            cap = min(sent - (asked - limit), limit - likely_tokens(prompt_size))
    elif complaint.says(_OVERFLOW):
        context, prompt = complaint.figure(_CONTEXT_SIZE), complaint.figure(_PROMPT_SIZE)
        cap = context - prompt if context and prompt else None
    elif any(complaint.says(MENTIONS[name]) for name in CAP_NAMES):
        if bound := complaint.figure(r"to (\d+) \(exclusive\)"):
            cap = bound - 1
        elif not (cap := complaint.figure(_LARGEST_CAP)):
            cap = sent // 2 if complaint.says("too (large|high|big)|exceed") else None
    return cap if cap and _SMALLEST_CAP <= cap < sent else None
