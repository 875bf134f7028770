"""A language model behind an OpenAI-compatible server, as a system to evaluate."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from multiwoz_env.engine.options import check_count
from multiwoz_env.errors import InputError
from multiwoz_env.text_game.tool_schemas import SYSTEM_PROMPT

MAX_CONCURRENCY = 1000
_OWN_FIELDS = ("model", "messages", "tools", "stream", "n")


def _is_http_url(url: Any) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except (ValueError, AttributeError):
        return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class ChatModel:
    """The key is read from `OPENAI_API_KEY`. A setting that is None is left to the server.

    `concurrency` dialogs are played at once. `timeout` is in seconds, for one request with its retries.
    `extra_body` holds further fields of each request.
    """

    name: str
    base_url: str = field(repr=False)
    prompt: str = field(default=SYSTEM_PROMPT, repr=False)
    temperature: float | None = None
    max_tokens: int | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    concurrency: int = 8
    timeout: float = 300

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.prompt, str)):
            raise InputError("a model's name and prompt must be text, and the name not empty")
        if not _is_http_url(self.base_url):
            raise InputError("the base URL must be like http://127.0.0.1:8080/v1")
        check_count("concurrency", self.concurrency, MAX_CONCURRENCY)
        if self.max_tokens is not None:
            check_count("max_tokens", self.max_tokens, 1 << 31)
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise InputError(f"timeout must be a number of seconds above 0, not {self.timeout!r}")
        temperature = 0 if self.temperature is None else self.temperature
        if not (isinstance(temperature, int | float) and 0 <= temperature < math.inf):
            raise InputError(f"temperature must be a number from 0, not {temperature!r}")
        if not isinstance(self.extra_body, Mapping) or self.extra_body.keys() & _OWN_FIELDS:
            raise InputError(f"extra_body must be a JSON object without {', '.join(_OWN_FIELDS)}")
        try:
            json.dumps(
                [self.name, self.prompt, dict(self.extra_body)], allow_nan=False, ensure_ascii=False
            ).encode()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the model's name, prompt or extra_body cannot be sent as JSON: {error}"
            ) from None

    def request_fields(self) -> dict[str, Any]:
        given = {"temperature": self.temperature, "max_completion_tokens": self.max_tokens}
        return {name: value for name, value in given.items() if value is not None} | dict(self.extra_body)

    def description(self) -> dict[str, Any]:
        """What results record. The URL is left out and `extra_body` hashed, since either may hold a key."""
        extra_body = json.dumps(dict(self.extra_body), sort_keys=True)
        return {
            "prompt": "default" if self.prompt == SYSTEM_PROMPT else _digest(self.prompt),
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "extra_body": _digest(extra_body) if self.extra_body else None,
        }
