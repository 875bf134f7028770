"""One side of a dialog played by a `ChatModel`, through OpenAI's client. Needs the `llm` extra."""

import asyncio
import json
import os
from collections import Counter
from typing import Annotated, Any

import msgspec
import openai

from multiwoz_env.errors import InputError
from multiwoz_env.text_game.chat_model import ChatModel
from multiwoz_env.text_game.interruptions import (
    SERVER_ERROR,
    TIMEOUT,
    TOO_LONG,
    TOO_MANY_CALLS,
    Interruption,
    checked_reply,
)
from multiwoz_env.text_game.tools import Tools, parse_arguments

MAX_CALLS_PER_TURN = 20
_SHORTEST_SECRET = 8  # a local server's key may be a word such as "none"
_ADVICE = {401: "check OPENAI_API_KEY", 403: "check OPENAI_API_KEY", 404: "check the model and the base URL"}


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _Call(msgspec.Struct):
    function: _Function = msgspec.field(default_factory=_Function)
    id: str | None = None


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(msgspec.Struct):
    message: dict[str, Any]
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: Annotated[int, msgspec.Meta(ge=0)] | None = None
    completion_tokens: Annotated[int, msgspec.Meta(ge=0)] | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


class Server:
    """Shared by a run's dialogs."""

    def __init__(self, model: ChatModel) -> None:
        self.model, self.answers = model, 0
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY has a character that no key has, such as a curly quote")
        self._client = openai.AsyncOpenAI(base_url=model.base_url, api_key=self._key, timeout=model.timeout)

    async def close(self) -> None:
        await self._client.close()

    def _quoted(self, error: BaseException) -> str:
        text = str(error).replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else str(error)
        return text[:500]

    async def complete(self, messages: Any, tools: Any, usage: Counter[str]) -> tuple[_Choice, _Message]:
        """Raises `InputError` where no request can succeed, and else `Interruption`."""
        try:
            async with asyncio.timeout(self.model.timeout):
                response = await self._client.chat.completions.with_raw_response.create(
                    model=self.model.name,
                    messages=messages,
                    tools=tools,
                    extra_body=self.model.request_fields(),
                )
            completion = msgspec.json.decode(response.content, type=_Completion)
            message = msgspec.convert(completion.choices[0].message, _Message)
        except (TimeoutError, openai.APITimeoutError):
            raise Interruption(TIMEOUT, f"no answer in {self.model.timeout:g} s") from None
        except openai.APIStatusError as error:
            if advice := _ADVICE.get(error.status_code):
                raise InputError(f"the server refuses the request; {advice}. {self._quoted(error)}") from None
            raise Interruption(SERVER_ERROR, f"status {error.status_code}", self._quoted(error)) from None
        except openai.APIError as error:
            raise Interruption(
                SERVER_ERROR, "no connection", self._quoted(error.__cause__ or error)
            ) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Interruption(SERVER_ERROR, "not a chat completion", self._quoted(error)) from None
        self.answers += 1
        counted = msgspec.structs.asdict(completion.usage or _Usage())
        usage.update({name: tokens or 0 for name, tokens in counted.items()}, requests=1)
        return completion.choices[0], message


def _text_of(message: _Message) -> str:
    content = message.content or ""
    return content if isinstance(content, str) else "".join(part.text for part in content)


def _resent_arguments(arguments: Any) -> str:
    """Servers refuse a history with arguments that they cannot parse."""
    try:
        return json.dumps(parse_arguments(arguments))
    except InputError:
        return "{}"


class Conversation:
    """The messages of one dialog."""

    def __init__(self, server: Server, tools: Tools) -> None:
        self._server, self._tools, self._schemas = server, tools, tools.schemas
        prompt = server.model.prompt
        self._messages: list[dict[str, Any]] = [{"role": "system", "content": prompt}] if prompt else []
        self.usage = Counter({"requests": 0, "prompt_tokens": 0, "completion_tokens": 0})

    async def respond(self, text: str) -> str:
        """Run the model's tool calls until it sends a message without any, which is its reply."""
        self._messages.append({"role": "user", "content": text})
        calls_made = 0
        while True:
            choice, message = await self._server.complete(self._messages, self._schemas, self.usage)
            if choice.finish_reason == "length":
                raise Interruption(TOO_LONG, "cut off at the limit of tokens", reply=_text_of(message))
            # Some servers need their own fields back, such as the reasoning.
            sent = {name: value for name, value in choice.message.items() if value}
            sent |= {"role": "assistant", "content": _text_of(message)}
            self._messages.append(sent)
            if not message.tool_calls:
                # Thoughts that the server left in must not count towards the reply's length.
                return checked_reply(sent["content"].rpartition("</think>")[2].strip())
            calls_made += len(message.tool_calls)
            if calls_made > MAX_CALLS_PER_TURN:
                raise Interruption(TOO_MANY_CALLS, f"over {MAX_CALLS_PER_TURN} before one reply")
            for call, resent in zip(message.tool_calls, sent["tool_calls"], strict=True):
                resent.update(self._run(call))

    def _run(self, call: _Call) -> dict[str, Any]:
        """Add the call's result to the messages, and give the call as the history must hold it."""
        name, arguments = call.function.name or "unnamed", call.function.arguments
        call_id = call.id or f"call{len(self._messages):05d}"
        result = json.dumps(self._tools.call(name, arguments), ensure_ascii=False)
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        function = {"name": name, "arguments": _resent_arguments(arguments)}
        return {"id": call_id, "type": "function", "function": function}
