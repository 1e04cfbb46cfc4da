"""What a server's refusal means, and what the user can do about it."""

import re
from collections.abc import Mapping
from typing import Any

from agentkernel.masking import excerpt
from agentkernel.models.access import Access
from agentkernel.models.catalog import EFFORTS
from agentkernel.models.interface import ModelFailure, Remedy
from agentkernel.models.network import REDIRECT_HEADER
from agentkernel.models.provider import Provider, Terms

LONGEST_WAIT = 60.0
_LONGEST_QUOTE = 400
# The type of error with which `agentkernel.testing` answers when its script fails.
SCRIPT_ERROR = "agentkernel_script_error"
# An error in mid-stream comes after a 200, so its type or its code stands in for the status.
_STATUSES = {
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "request_too_large": 413,
    "rate_limit|throttling": 429,
    "invalid|validation|image|context_length|policy": 400,
}
_REQUEST_IDS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
# Few servers give a code for these, and each has its own words.
_TOO_LONG = (
    r"(prompt|input) is too long|exceed\w* .{0,30}context|context.(length|window|size)"
    r"|maximum model length|input token count.{0,20} exceeds|request too large for"
)
_WINDOW = r"> (\d+) maximum|context size \((\d+)|maximum context length is (\d+)"
_OUTPUT = r"> (\d+), which is the maximum allowed number of output|at most (\d+) completion tokens"
_BAD_KEY = r"api key (not valid|expired)|valid api key|security token|signature we calculated"
_NO_CREDIT = r"spend.limit|credit balance|usage limits|insufficient_quota|billing_hard_limit"
_NO_MODEL = r"model identifier is invalid|on-demand throughput|not a valid model|unknown_model"
_BAD_THINKING = r"signature|thinking. block|encrypted.content|type 'reasoning'|item with id 'rs_"
_BAD_TOOL = (
    r"\btools[.\[]\d|'tools'|input_schema|function_?declarations|too many tools"
    r"|schema for function|json schema|(tool|function).{0,60}schema"
)
_NO_IMAGES = r"support|multimodal|unknown variant"


class Refusal(Exception):
    """A server's error, before a stream or, with the status 200, within one."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> None:
        # Google puts its error in a list, and the rest may or may not wrap theirs.
        body = body[0] if isinstance(body, list) and body else body
        body = body.get("error") or body if isinstance(body, dict) else body
        error: dict[str, Any] = body if isinstance(body, dict) else {}
        details = error.get("details")
        code = details.get("error_code") if isinstance(details, dict) else error.get("code")
        self.headers = headers or {}
        self.kind = " ".join(str(each) for each in (error.get("type"), code) if each)
        self.param = str(error.get("param") or "")
        self.said = str(error.get("message") or error.get("Message") or body or f"HTTP {status}")
        # OpenRouter says only that its provider failed, and gives that one's words apart.
        if isinstance(more := error.get("metadata"), dict) and more.get("raw"):
            self.said += f": {more['raw']}"
        if status == 200:
            named = (each for words, each in _STATUSES.items() if re.search(words, self.kind))
            status = code if type(code) is int else next(named, 500)
        self.status = status

    def says(self, words: str) -> re.Match[str] | None:
        return re.search(words, f"{self.kind} {self.param} {self.said}", re.IGNORECASE)

    def number(self, words: str) -> int | None:
        match = self.says(words)
        return int(match[match.lastindex or 0]) if match else None


def adjustment(refusal: Refusal, terms: Terms, options: Mapping[str, str]) -> dict[str, Any]:
    """Changes to the model's `Traits` with which the same request may pass, if there are any."""
    if refusal.status not in (400, 422) or refusal.says(f"{SCRIPT_ERROR}|v1/responses"):
        return {}
    if (most := refusal.number(_OUTPUT)) and most < terms.max_output:
        return {"max_output": most}
    for option, words in options.items():
        if terms.takes(option) and refusal.says(words):
            return {"refuses": terms.traits.refuses | {option}}
    if terms.effort and refusal.says(f"effort|output_config|support thinking|'{terms.effort}'"):
        lower = EFFORTS[: EFFORTS.index(terms.effort)]
        listed = refusal.said.partition("upported values")[2]
        efforts = tuple(each for each in lower if re.search(rf"\b{each}\b", listed))
        # With no list, only the two highest levels may be what it objects to.
        return {"efforts": efforts if listed or "high" not in lower else EFFORTS[:3]}
    return {}


def lesson(refusal: Refusal, failure: ModelFailure) -> dict[str, Any]:
    """Changes to the model's `Traits` that the agent has to act on."""
    if failure.remedy == "shorten" and (window := refusal.number(_WINDOW)):
        return {"window": window}
    if failure.remedy == "drop-images" and refusal.says(_NO_IMAGES):
        return {"sees_images": False}
    return {}


def explain(refusal: Refusal, model: str, provider: Provider, access: Access) -> ModelFailure:
    """`refusal.said` is masked already."""
    status, says, headers, key = refusal.status, refusal.says, refusal.headers, access.key_name
    said = excerpt(" ".join(refusal.said.split()), _LONGEST_QUOTE).rstrip(".")
    if request_id := next(filter(None, map(headers.get, _REQUEST_IDS)), None):
        said += f"; request {excerpt(request_id, 80)}"
    refused = f"The model's server refused the request: {said}."

    if says(SCRIPT_ERROR):
        return ModelFailure("MODEL_ERROR", f"The scripted model has no reply: {said}.")
    if elsewhere := headers.get(REDIRECT_HEADER):
        message = f"The model's server redirects to {elsewhere}. If you trust that, set base_url."
        return ModelFailure("MODEL_UNREACHABLE", message)
    if says("anthropic-workspace-id"):
        fix = "Set ANTHROPIC_WORKSPACE_ID to the id (wrkspc_…) of a workspace of this key."
        return ModelFailure("AUTHENTICATION_FAILED", f"{refused} {fix}")
    if status == 401 or (status in (400, 403) and says(_BAD_KEY)):
        if access.is_anonymous:
            message = f"The server at base_url wants a key. Set {key} beside it."
            return ModelFailure("NO_CREDENTIALS", message)
        fix = f"Renew the sign-in, or set {key}." if access.discover else f"Check {key}."
        message = f"The model's server did not accept the credentials ({said}). {fix}"
        return ModelFailure("AUTHENTICATION_FAILED", message)
    if status == 402 or says(_NO_CREDIT):
        return ModelFailure("BILLING", f"{said}. Add credit, or raise the account's limit.")
    if status in (400, 403) and says("retention") and "claude" in model:
        message = f"{said}. Set model to claude-opus-5-5, which has no such condition."
        return ModelFailure("PERMISSION_DENIED", message)
    if status == 403:
        fix = f"Check what this account and network may use, or try another model than {model}."
        return ModelFailure("PERMISSION_DENIED", f"{refused} {fix}")
    if status < 500 and says(r"content_filter|_policy\b|policy_violation|invalid_prompt"):
        fix = "Undo this turn and reword it, or try another model."
        return ModelFailure("REFUSED", f"{refused} {fix}")
    if says("v1/responses") and provider.name == "openai-chat":
        return ModelFailure(
            "MODEL_ERROR", f"{refused} Set provider to openai, which uses that API."
        )
    if says(r"not support tool|support tool use|tool.call.parser|--jinja"):
        fix = "Use a model that can call tools, on a server that has them turned on."
        return ModelFailure("MODEL_ERROR", f"{refused} {fix}")
    if status == 413 or says(_TOO_LONG):
        message = f"The request is too long for the model ({said}). Lower context_limit."
        return ModelFailure("CONTEXT_OVERFLOW", message, "shorten")
    if status in (400, 422) and says(_BAD_TOOL):
        return ModelFailure("MODEL_ERROR", f"{refused} Check the tool's definition.", "drop-tools")
    if status in (400, 404) and says(_BAD_THINKING):
        return ModelFailure("MODEL_ERROR", refused, "drop-thinking")
    if (status == 404 and not says("image input")) or says(_NO_MODEL):
        address = f", and that base_url {provider.api.address_hint}" if access.url else ""
        return ModelFailure(
            "MODEL_NOT_FOUND",
            f"The server does not know the model {model!r} ({said}). Check the model setting "
            f"(an id at {provider.name} looks like {provider.example}){address}.",
        )
    wait = _retry_after(headers)
    again: Remedy | None = None if headers.get("x-should-retry") == "false" else "retry"
    if status == 429:
        when = f"in {wait:.0f} seconds" if wait else "later"
        message = f"The model's rate limit was reached ({said}). Try again {when}."
        return ModelFailure("RATE_LIMITED", message, again if wait <= LONGEST_WAIT else None, wait)
    if says(r"image|multimodal|too much media"):
        return ModelFailure("MODEL_ERROR", refused, "drop-images")
    if status in (408, 409, 424) or status >= 500:
        message = f"The model's server failed ({said}). Try again later."
        return ModelFailure("MODEL_UNAVAILABLE", message, again, min(wait, LONGEST_WAIT))
    return ModelFailure("MODEL_ERROR", f"{refused} Check the provider, the model and the tools.")


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / unit
    return 0
