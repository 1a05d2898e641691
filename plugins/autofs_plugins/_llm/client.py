"""Asking a model, through the cache and within the run's caps."""

from __future__ import annotations

import json
import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from autofs.plugin import Context, UserError
from autofs_plugins._limits import COUNT, NOT_NEGATIVE, POSITIVE, UNSET, check_limits, one_of, whole
from autofs_plugins._llm import cache, transport
from autofs_plugins._llm.cache import Reply
from autofs_plugins._llm.ledger import Ledger

_TRIES = 3
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0
_SHORTEST_CALL = 20.0
# The cap on a reply that max_cost needs. Replies that were cached under it also serve a request with no cap.
_USUAL_TOKENS = 8192
_LIMITS = {
    "reply_format": one_of("json", "schema", "text"),
    "temperature": NOT_NEGATIVE,
    "max_tokens": COUNT | UNSET,
    "reasoning_effort": one_of("none", "minimal", "low", "medium", "high", "xhigh", "max") | UNSET,
    "timeout": POSITIVE,
    "max_calls": whole(0),
    "max_cost": NOT_NEGATIVE | UNSET,
}


@dataclass(frozen=True)
class Prompt:
    """Our instructions, and the user's words and data, which travel as JSON so that they stay data.

    ``schema`` is the JSON Schema of a well-formed reply.
    """

    instructions: str
    data: dict[str, Any]
    schema: dict[str, Any]

    def messages(self) -> list[dict[str, str]]:
        data = json.dumps(self.data, ensure_ascii=False, separators=(",", ":"), default=str)
        return [{"role": "system", "content": self.instructions}, {"role": "user", "content": data}]


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object with exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class Settings:
    """The constructor parameters that every plugin with a model has."""

    model: str
    api_base: str | None
    temperature: float
    max_tokens: int | None
    reasoning_effort: str | None
    reply_format: str
    timeout: float
    cache: str | Path | None
    max_calls: int
    max_cost: float | None
    dry_run: bool | str | Path

    @classmethod
    def of(cls, estimator: Any) -> Settings:
        check_limits(estimator, _LIMITS)
        given = {field.name: getattr(estimator, field.name) for field in fields(cls)}
        for name in ("model", "api_base"):
            given[name] = os.environ.get(f"AUTOFS_LLM_{name.upper()}") or given[name]
        return cls(**given)

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model:
            raise UserError(
                "No model is named. Set model, such as deepseek/deepseek-flash, or openai/NAME with api_base "
                "for a local server."
            )
        if self.api_base is not None:
            address = urlsplit(str(self.api_base))
            if address.scheme not in ("http", "https") or not address.netloc:
                raise UserError("api_base is no web address. Write it like http://127.0.0.1:8080/v1.")
            if "@" in address.netloc:
                raise UserError("api_base holds a password. Keys come from the environment alone.")


class Client:
    """One fit's access to a model. ``usage`` holds what the fit spent."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings = settings
        self.usage: Counter[str] = Counter()
        self._context = context
        self._folder = Path(settings.cache).expanduser() if settings.cache else cache.default_folder()
        self._ledger = Ledger(context.scratch)

    def announce(self, prompts: Sequence[Prompt]) -> None:
        """Take the opening prompts. A dry run ends here, as does a job that the cap would stop midway."""
        requests = [self._request(prompt) for prompt in prompts]
        if self.settings.dry_run:
            raise UserError(self._write_out(requests))
        needed = sum(not cache.read(self._file(prompt)) for prompt in prompts)
        if needed > self.settings.max_calls:
            raise UserError(
                f"{needed} request(s) to {self.settings.model} are not in the cache, and max_calls is "
                f"{self.settings.max_calls}. Nothing was sent. Raise max_calls, or give fewer columns."
            )

    def ask(self, prompt: Prompt) -> Reply:
        reply, cached = cache.read_or_fetch(self._file(prompt), lambda: self._fetch(self._request(prompt)))
        if cached:
            self._count("llm_cached_replies", 1)
        return reply

    def unusable(self, prompt: Prompt, fault: str, remedy: str = "Try a stronger model") -> UserError:
        """The error for a reply that came, and cannot be used."""
        return UserError(
            f"The model {self.settings.model} {fault}. {remedy}. Its reply is in {self._file(prompt)}: "
            "delete that file to ask the same again."
        )

    def _file(self, prompt: Prompt) -> Path:
        request = self._request(prompt)
        capped = self._folder / cache.file_name({"max_tokens": _USUAL_TOKENS} | request)
        reply = cache.read(capped)
        return capped if reply and not reply.too_long else self._folder / cache.file_name(request)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        settings = self.settings
        request: dict[str, Any] = {
            "model": settings.model,
            "api_base": settings.api_base,
            "messages": prompt.messages(),
            "temperature": float(settings.temperature),
        }
        if settings.max_tokens or settings.max_cost is not None:
            request["max_tokens"] = int(settings.max_tokens or _USUAL_TOKENS)
        if settings.reasoning_effort:
            request["reasoning_effort"] = settings.reasoning_effort
        # DeepSeek takes no schema.
        if settings.reply_format == "json" or (
            settings.reply_format == "schema" and settings.model.startswith("deepseek/")
        ):
            request["response_format"] = {"type": "json_object"}
        elif settings.reply_format == "schema":
            schema = {"name": "reply", "schema": prompt.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        return request

    def _write_out(self, requests: Sequence[dict[str, Any]]) -> str:
        dry_run = self.settings.dry_run
        folder = Path("llm-requests" if isinstance(dry_run, bool) else dry_run).expanduser().resolve()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for request in requests:
                cache.write_json(folder / cache.file_name(request), request)
        except OSError as error:
            return f"Cannot write the dry run to {folder}: {error.strerror}. Set dry_run to another folder."
        return (
            f"Dry run: nothing was sent. The {len(requests)} opening request(s) of this fit are in {folder}. "
            "Remove dry_run to send them."
        )

    def _fetch(self, request: dict[str, Any]) -> Reply:
        tries = 0
        while True:
            tries += 1
            try:
                return self._call(request)
            except transport.CallFailed as failure:
                wait = _FIRST_WAIT * 4 ** (tries - 1) if failure.wait is None else failure.wait
                if (
                    not failure.passing
                    or tries == _TRIES
                    or wait > min(_LONGEST_WAIT, self._seconds_allowed())
                ):
                    after = f" after {tries} tries" if tries > 1 else ""
                    raise UserError(f"The model {self.settings.model} failed{after}: {failure}") from None
                time.sleep(wait)

    def _call(self, request: dict[str, Any]) -> Reply:
        settings = self.settings
        transport.check_reachable(settings.model, settings.api_base)
        price = transport.price(settings.model)
        # No token is shorter than a byte, so this is the most that the call can cost.
        size = len(json.dumps(request, ensure_ascii=False).encode())
        reserved = (
            0.0 if price is None else size * price[0] + request.get("max_tokens", _USUAL_TOKENS) * price[1]
        )
        self._reserve(reserved, priced=price is not None)
        self._count("llm_calls", 1)
        self._context.progress(f"asking {settings.model}")
        try:
            answer = transport.send(request, min(settings.timeout, self._seconds_allowed()))
        except transport.CallFailed as failure:
            self._settle(reserved, math.nan if failure.billed else 0.0)
            raise
        tokens = [
            math.nan if count is None else count for count in (answer.input_tokens, answer.output_tokens)
        ]
        self._count("llm_input_tokens", tokens[0])
        self._count("llm_output_tokens", tokens[1])
        self._settle(reserved, math.nan if price is None else tokens[0] * price[0] + tokens[1] * price[1])
        if answer.reply.is_blank:
            raise transport.CallFailed(
                "its reply was blank. Try again later, or with reply_format: text.", True
            )
        return answer.reply

    def _seconds_allowed(self) -> float:
        # A call cut short is paid for and lost. A final fit's share of time may rest on cached trials.
        return math.inf if self._context.final else max(self._context.seconds_left, _SHORTEST_CALL)

    def _reserve(self, dollars: float, priced: bool) -> None:
        settings = self.settings
        if settings.max_cost is not None and not priced:
            raise UserError(
                f"The price of {settings.model} is unknown, so max_cost cannot be kept. Remove it, and limit "
                "the run by max_calls."
            )
        with self._ledger.open() as spent:
            if spent.calls >= settings.max_calls:
                raise UserError(f"The run has made its {settings.max_calls} model call(s). Raise max_calls.")
            if settings.max_cost is not None and spent.dollars + dollars > settings.max_cost:
                raise UserError(
                    f"The next call could cost ${dollars:.4f} on top of ${spent.dollars:.4f}, which passes "
                    f"max_cost (${settings.max_cost:g}). Raise max_cost, or lower max_tokens."
                )
            spent.calls += 1
            spent.dollars += dollars

    def _settle(self, reserved: float, dollars: float) -> None:
        """Swap the reserve for the real cost. Where that is unknown, the reserve stays on the ledger."""
        self._count("llm_cost_usd", dollars)
        if not math.isnan(dollars):
            with self._ledger.open() as spent:
                spent.dollars += dollars - reserved

    def _count(self, name: str, amount: Any) -> None:
        self.usage[name] += amount
        self._context.count(name, amount)
