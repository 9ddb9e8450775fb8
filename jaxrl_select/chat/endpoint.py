"""An OpenAI-compatible endpoint as a `Respondent`: retries, the cache, and telling a bad request from a dead server."""

import asyncio
import contextlib
import functools
import itertools
import logging
import random
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from jaxrl_select.chat.asking import Answer, Prompt, Usage
from jaxrl_select.chat.connection import Connection, Failure, in_background
from jaxrl_select.chat.reply_cache import ReplyCache, digest
from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.chat.types import Message
from jaxrl_select.chat.wire import Reply
from jaxrl_select.errors import Outage, UserError

T = TypeVar("T")

FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
"""Seconds before a failed attempt is repeated. The wait doubles each time."""

_PROBES = 3
_PROBE = {"messages": [{"role": "user", "content": "Reply with an empty JSON object."}]}


class Endpoint:
    def __init__(self, settings: RespondentSettings):
        self._settings, self._connection = settings, Connection(settings)
        self._cache = ReplyCache(settings.cache) if settings.cache else None
        self._underway: dict[str, asyncio.Task[Reply]] = {}
        self._waiters: dict[str, int] = {}
        self._places, self._quiet_until = asyncio.Semaphore(settings.concurrency), 0.0
        self.usage = Usage()

    @functools.cached_property
    def served_model(self) -> str:
        if self._settings.served_model:
            return self._settings.served_model
        try:
            names = in_background(self._connection.models()).result()
        except Failure as failure:
            raise UserError(f"cannot list the models of {self._settings.model}: {failure}") from None
        if len(names) != 1:
            raise UserError(f"{self._settings.model} lists {len(names)} models; name the served model: {names!r:.300}")
        return names[0]

    @property
    def identity(self) -> Mapping[str, Any]:
        chosen = self._settings.model_dump(include={"thinking", "hold", "extra_body"})
        return {"endpoint": self._settings.model, "served_model": self.served_model, **chosen}

    def cache_share(self, tokens: int) -> float:
        return 0.0

    def ask(self, prompts: Sequence[Prompt[T]]) -> list[Answer[T]]:
        return self.start(prompts)()

    def start(self, prompts: Sequence[Prompt[T]]) -> Callable[[], list[Answer[T]]]:
        bodies = [self.body(p.messages, p.max_tokens, p.temperature, **self._options(p)) for p in prompts]
        return self.together(map(self._answer, prompts, bodies))

    def together(self, works: Iterable[Coroutine[Any, Any, T]]) -> Callable[[], list[T]]:
        """Starts the works, and returns a function that waits for them. An error or interrupt ends them all."""

        async def gather() -> list[T]:
            tasks = [asyncio.create_task(work) for work in works]
            try:
                return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

        future = in_background(gather())

        def wait() -> list[T]:
            try:
                return future.result()
            finally:
                future.cancel()  # after an interrupt, nothing more is to be paid for

        return wait

    def body(self, messages: Sequence[Message], max_tokens: int, temperature: float, **more: Any) -> dict[str, Any]:
        """A request. A null in `extra_body` removes that key, for servers that refuse one of ours."""
        thinking = self._settings.thinking
        switch = None if thinking is None else {"enable_thinking": thinking}
        ours = {"model": self.served_model, "messages": messages, "max_tokens": max_tokens, "temperature": temperature}
        body = {**ours, "chat_template_kwargs": switch, **more, **self._settings.extra_body}
        return {name: value for name, value in body.items() if value is not None}

    async def complete(self, body: Mapping[str, Any], prompt: Prompt | None = None) -> Reply:
        """A reply that is not blank and that `prompt` can read, or else the last that came.

        Raises `Failure` if none came, though the server answers other requests, and `Outage` if it does not.
        """
        key = digest([self._settings.model.rstrip("/"), body])
        if key in self._underway:
            self.usage.cached += 1
        elif (kept := self._recall(key, prompt)) is not None:
            self.usage.cached += 1
            return kept
        return await self._once(key, lambda: self._persist(key, body, prompt))

    async def _once(self, key: str, work: Callable[[], Coroutine[Any, Any, Reply]]) -> Reply:
        """Equal requests, such as a group's equal replies, share one task. It ends when nobody waits for it."""
        if key not in self._underway:
            self._underway[key], self._waiters[key] = asyncio.create_task(work()), 0
        self._waiters[key] += 1
        try:
            return await asyncio.shield(self._underway[key])
        finally:
            self._waiters[key] -= 1
            if not self._waiters[key]:
                del self._waiters[key]
                self._underway.pop(key).cancel()

    def _options(self, prompt: Prompt) -> dict[str, Any]:
        formats = {
            "schema": {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.form}},
            "json": {"type": "json_object"},
            "none": None,
        }
        seed = prompt.seed % 2**31 if prompt.temperature else None
        return {"response_format": formats[self._settings.hold] if prompt.form else None, "seed": seed}

    async def _answer(self, prompt: Prompt[T], body: Mapping[str, Any]) -> Answer[T]:
        try:
            return _read(prompt, await self.complete(body, prompt))
        except Failure as failure:
            return Answer(None, failure=f"no reply: {failure}")

    def _recall(self, key: str, prompt: Prompt | None) -> Reply | None:
        with contextlib.suppress(ValueError):
            if self._cache and _is_usable(reply := Reply.model_validate(self._cache.get(key)), prompt):
                return reply
        return None

    async def _persist(self, key: str, body: Mapping[str, Any], prompt: Prompt | None) -> Reply:
        unreadable, attempts = 0, iter(range(self._settings.retries + 1))
        # A request keeps its place through its retries. Otherwise a dead server would show only after the whole queue.
        async with self._places:
            for attempt in attempts:
                try:
                    asked = {**body, "messages": prompt.after(unreadable)} if prompt else body
                    reply = await self._insist(asked, itertools.chain([attempt], attempts))
                except Failure:
                    await self._check_server(body)
                    raise
                if _is_usable(reply, prompt):
                    if self._cache:
                        self._cache.put(key, reply.model_dump())
                    return reply
                unreadable += not reply.is_blank
            if reply.is_blank:
                await self._check_server(body)
            return reply

    async def _insist(self, body: Mapping[str, Any], attempts: Iterable[int]) -> Reply:
        """Sends until a reply comes, using up as many of the numbered attempts as that takes."""
        failure = Failure("")
        for count, attempt in enumerate(attempts):
            if count:
                self._warn(attempt, failure)
                backoff = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_WAIT) * random.uniform(0.75, 1.25)
                await asyncio.sleep(max(backoff, failure.wait))
            try:
                return await self._send(body)
            except Failure as latest:
                if not (failure := latest).passing:
                    break
        raise failure

    def _warn(self, attempt: int, failure: Failure) -> None:
        """Now and then, so that a long wait is not a silent one."""
        if attempt > 1 and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 60
            logging.getLogger(__name__).warning("%s: %s; trying again", self._settings.model, failure)

    async def _send(self, body: Mapping[str, Any]) -> Reply:
        self.usage.requests += 1
        reply = await self._connection.complete(body)
        self.usage.prompt_tokens += reply.prompt_tokens
        self.usage.completion_tokens += reply.completion_tokens
        return reply

    async def _check_server(self, body: Mapping[str, Any]) -> None:
        """Sends a failed request's options with a trivial message. If that fails too, so would every other request."""
        probe, url = {**body, **_PROBE}, self._settings.model
        try:
            reply = await self._once(digest(probe), lambda: self._insist(probe, range(_PROBES)))
        except Failure as failure:
            if failure.passing:
                raise Outage(f"{url} is down: {failure}") from None
            has_schema = "json_schema" in body.get("response_format", ())
            hint = "; if it takes no schemas, set hold to json" if has_schema else ""
            raise Outage(f"{url} refuses even a trivial request: {failure}{hint}") from None
        if reply.is_blank:
            raise Outage(f"{url} gives blank replies, even to a trivial request")


def _read(prompt: Prompt[T], reply: Reply) -> Answer[T]:
    return prompt.read(reply.text, reply.completion_tokens, reply.finished, reply.model)


def _is_usable(reply: Reply, prompt: Prompt | None) -> bool:
    return not reply.is_blank and not (prompt and _read(prompt, reply).failure)
