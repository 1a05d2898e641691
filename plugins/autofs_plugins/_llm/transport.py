"""One request through litellm, which is imported here alone, and only when a reply is not in the cache."""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from autofs_plugins._llm.cache import Reply

_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$")
_SHORTEST_SECRET = 8
_OPENAI_KEY = "OPENAI_API_KEY"
_HOSTED_KEYS = (_OPENAI_KEY, "DEEPSEEK_API_KEY", "MOONSHOT_API_KEY", "DASHSCOPE_API_KEY")
# The one key that may go to an address which a recipe names.
_OWN_KEY = "AUTOFS_LLM_API_KEY"
# DeepSeek ends a reply so when it runs short of machines, and litellm reports that as a normal end.
_CUT_OFF = "insufficient_system_resource"
_ENVIRONMENT = threading.Lock()


@dataclass(frozen=True)
class Answer:
    """The token counts are None where the server gave none."""

    reply: Reply
    input_tokens: int | None
    output_tokens: int | None


class CallFailed(Exception):
    """``passing`` says that another try may work, after ``wait`` seconds if the server named a time."""

    def __init__(
        self, message: str, passing: bool = False, wait: float | None = None, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.passing, self.wait, self.billed = passing, wait, billed


@cache
def _litellm() -> Any:
    # Left to itself, litellm fetches a price list, loads any stray .env and prints to standard output.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.WARNING)
    return litellm


def price(model: str) -> tuple[float, float] | None:
    """Dollars for an input and an output token, from the list that litellm ships."""
    prices = _litellm().model_cost
    entry = prices.get(model) or prices.get(model.partition("/")[2]) or {}
    found = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    return None if found[0] is None or found[1] is None else (found[0], found[1])


def check_reachable(model: str, api_base: str | None) -> None:
    """Refuse, before anything is sent, a model with no provider or a hosted one with no key."""
    variable = _key_variable(model)
    if api_base is None and variable in _HOSTED_KEYS and not os.environ.get(variable):
        raise CallFailed(
            f"it needs a key. Set {variable} in the environment, or api_base for a local server."
        )
    litellm = _litellm()
    if model.partition("/")[0] not in litellm.provider_list and model not in litellm.model_cost:
        raise CallFailed(
            "its name has no known provider. Write it as provider/name, such as deepseek/NAME, or "
            "openai/NAME with api_base for a local server."
        )


def send(request: Mapping[str, Any], timeout: float) -> Answer:
    """Make exactly one HTTP request, so that each try counts against the caps."""
    litellm = _litellm()
    variable = _OWN_KEY if request.get("api_base") else _key_variable(request["model"])
    # A local server needs no key, but given none, litellm would send the vendor's.
    key = (os.environ.get(variable) or "none") if variable == _OWN_KEY else None
    try:
        with _without_openai_key(variable != _OPENAI_KEY):
            response = _within(
                timeout,
                lambda: litellm.completion(
                    **request,
                    api_key=key,
                    timeout=timeout,
                    max_retries=0,
                    drop_params=True,
                ),
            )
        choice = response.choices[0]
    except litellm.ContextWindowExceededError:
        return Answer(Reply("", too_long=True), 0, 0)
    except Exception as error:
        # litellm passes on errors of any type from its providers. The cause is dropped: it may quote the key.
        raise _failure(error, variable, timeout) from None
    if (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason") == _CUT_OFF:
        raise CallFailed(
            "the server cut its reply short for lack of resources. Try again later.", True, billed=True
        )
    reply = Reply(_without_secrets(choice.message.content or ""), too_long=choice.finish_reason == "length")
    usage = getattr(response, "usage", None)
    if not (usage and usage.prompt_tokens):
        return Answer(reply, None, None)
    return Answer(reply, usage.prompt_tokens, usage.completion_tokens)


@contextmanager
def _without_openai_key(is_hidden: bool) -> Iterator[None]:
    """litellm sends OpenAI's key to many another vendor whose own key is not set."""
    with _ENVIRONMENT:
        key = os.environ.pop(_OPENAI_KEY, None) if is_hidden else None
        try:
            yield
        finally:
            if key is not None:
                os.environ[_OPENAI_KEY] = key


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """An HTTP client's timeout is for each read, so it never ends a reply that trickles."""
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds)


def _failure(error: Exception, variable: str, timeout: float) -> CallFailed:
    status = getattr(error, "status_code", None) or 500
    said = " ".join(_without_secrets(str(error)).split())
    said = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", said)[:200]
    if isinstance(error, (TimeoutError, _litellm().Timeout)):
        return CallFailed(
            f"it timed out after {timeout:.3g} s. Raise timeout, or the budget.", True, billed=True
        )
    if status in (401, 403):
        return CallFailed(f"the server refused the key (HTTP {status}). Check {variable} in the environment.")
    if status == 402 or re.search(
        "insufficient.(quota|balance)|exceeded your current quota", str(error), re.I
    ):
        return CallFailed(f"the account has no balance left (HTTP {status}: {said}). Add credit to it.")
    asked = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    wait = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else None
    if status == 429:
        return CallFailed(
            f"the rate limit was reached (HTTP 429: {said}). Wait, or use fewer jobs.", True, wait
        )
    if status >= 500:
        return CallFailed(
            f"the server failed or cannot be reached ({said}). Check it, and api_base.", True, wait
        )
    return CallFailed(f"the server refused the request (HTTP {status}: {said}). Check model and api_base.")


def _key_variable(model: str) -> str:
    provider, slash, _ = model.partition("/")
    if not slash:
        provider = _litellm().model_cost.get(model, {}).get("litellm_provider", "openai")
    return f"{provider.upper()}_API_KEY"


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if len(secret := value.strip()) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(secret, "[hidden]")
    return text
