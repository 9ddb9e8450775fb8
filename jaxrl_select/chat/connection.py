"""Single attempts at an OpenAI-compatible server, within its rate and deadline, and what each kind of failure means."""

import asyncio
import functools
import json
import os
import re
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import openai
from pydantic import BaseModel, ValidationError

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.chat.wire import Listing, Reply
from jaxrl_select.errors import Outage, UserError

T = TypeVar("T")
Body = TypeVar("Body", bound=BaseModel)

_PASSING = (408, 409, 425, 429)  # with 500 and above
_HOPELESS = {401: "the key in {}", 402: "the account's balance", 404: "the URL and the served model"}
_BROKEN_OFF = {"error": True, "abort": True, "insufficient_system_resource": True, "content_filter": False}
"""Values of `finish_reason` that leave part of a reply, and whether asking again may help."""


class Failure(Exception):
    """An attempt that brought no reply.

    Attributes:
        passing: Whether the same request may yet succeed.
        wait: The seconds that the server asked to be left alone.
    """

    def __init__(self, message: str, *, passing: bool = True, wait: float = 0.0):
        super().__init__(message)
        self.passing, self.wait = passing, wait


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Runs on one loop in a thread of its own, beside sampling and beside a notebook's loop."""
    return asyncio.run_coroutine_threadsafe(work, _loop())


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="endpoints", daemon=True).start()
    return loop


class Connection:
    def __init__(self, settings: RespondentSettings):
        self._settings, self._key = settings, os.environ.get(settings.api_key_env, "").strip()
        if not self._key and settings.api_key_env != RespondentSettings.model_fields["api_key_env"].default:
            raise UserError(f"{settings.model} needs a key, and the variable that api_key_env names is not set")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{settings.api_key_env} holds characters that no key has")
        # The SDK adds headers from variables that were set for OpenAI, and for no other server.
        custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
        headers: Any = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), openai.Omit())
        headers["Authorization"] = f"Bearer {self._key or 'none'}"
        # Its retries would miss blank replies, and its timeout starts again with every byte received.
        self._client = openai.AsyncOpenAI(
            base_url=settings.model, api_key="none", max_retries=0, timeout=None, default_headers=headers
        )
        self._next_start = 0.0

    async def complete(self, body: Mapping[str, Any]) -> Reply:
        # JSON files can hold half a surrogate pair, which has no UTF-8 form.
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        reply = await self._attempt(Reply, lambda: self._client.post("/chat/completions", body=body, cast_to=str))
        if (passing := _BROKEN_OFF.get(reply.finish_reason or "")) is not None:
            raise Failure(f"the server broke the reply off ({reply.finish_reason})", passing=passing)
        return reply

    async def models(self) -> list[str]:
        listing = await self._attempt(Listing, lambda: self._client.get("/models", cast_to=str))
        return [model.id for model in listing.data]

    async def _attempt(self, kind: type[Body], send: Callable[[], Awaitable[str]]) -> Body:
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + 1 / self._settings.requests_per_second
        await asyncio.sleep(start - now)
        try:
            async with asyncio.timeout(self._settings.deadline):
                return kind.model_validate_json(text := await send())
        except TimeoutError:
            raise Failure(f"no whole reply within {self._settings.deadline:g} s") from None
        except openai.APIConnectionError as error:
            raise Failure(f"no connection ({self._tidy(error.__cause__ or error)})") from None
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except ValidationError:
            raise Failure(f"a response that is not in OpenAI's format ({self._tidy(text)})") from None

    def _refusal(self, error: openai.APIStatusError) -> Exception:
        status, asked = error.status_code, error.response.headers.get("retry-after", "")
        message = f"HTTP {status} ({self._tidy(error.response.text)})"
        if suspect := _HOPELESS.get(status):
            check = suspect.format(self._settings.api_key_env)
            return Outage(f"{self._settings.model} answered {message}; check {check}")
        wait = min(float(asked), self._settings.deadline) if asked.isdecimal() else 0.0
        return Failure(message, passing=status in _PASSING or status >= 500, wait=wait)

    def _tidy(self, said: object) -> str:
        """One short, printable line. Servers repeat a key that they refuse."""
        escaped_or_not = r"\\?".join(map(re.escape, self._key))
        text = re.sub(escaped_or_not, "***", str(said)) if self._key else str(said)
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300]
