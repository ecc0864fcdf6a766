"""A model behind an OpenAI-compatible endpoint."""

import json
import logging
import math
import os
import random
import re
import time
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from harness_gym.envs.core.chat_spaces import REPLY_OPTIONS
from harness_gym.policies.completions import UNPARSED_CALL, BadCompletion, read_completion
from harness_gym.policies.connections import OPENAI, Connections, is_same_server, server_url
from harness_gym.policies.messages import for_server
from harness_gym.policies.role_order import bridged, in_words
from harness_gym.policies.server_check import PROBE_TOKENS, ServerCheck, has_reply, is_about_roles
from harness_gym.policies.server_errors import ModelError, read_complaint
from harness_gym.policies.truncation import TruncationWatch
from harness_gym.rollouts import ContextOverflow, Sampled
from harness_gym.rollouts.secrets import blanked, harmless_only, unrecorded
from harness_gym.rollouts.usage import reported_tokens
from harness_space.dialogue import Observation
from harness_space.errors import UsageError, whole_number
from harness_space.parsing.sampled import FILTERED
from harness_space.roles import with_plain_roles
from harness_space.text import clip

_log = logging.getLogger(__name__)

_LONGEST_WAIT = 60.0
_CHECK_SECONDS = 60.0
# Some servers refuse a history with an empty reply in it.
_LOST_REPLY = "(a tool call)"


class OpenAIPolicy:
    """A model behind any chat completions endpoint. Safe to share between threads, and to pickle.

    Args:
        model: The model's name on the server.
        base_url: The server's address; `OPENAI_BASE_URL` by default.
        api_key: Its key. `OPENAI_API_KEY` is the default only for the server that it goes with:
            `OPENAI_BASE_URL`, or else OpenAI's.
        temperature: The sampling temperature; the server's own by default.
        top_p: The share of probability to sample from; the server's own by default.
        max_tokens: The most tokens in one reply.
        token_ids: Asks vLLM for token ids and log-probabilities.
        extra_body: Further fields for every request.
        timeout: Seconds to wait for one reply. If the server still answers other requests, the
            reply counts as cut off.
        retries: How many times a request is sent again if the server is silent, drops it, or gives
            408, 409, 429 or 5xx.
        backoff: Seconds before the first retry. Each later one waits twice as long.
    """

    # The collector may use copies in other processes. A subclass does not inherit that.
    _is_safe_to_copy = True

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int | None = None,
        token_ids: bool = False,
        extra_body: Mapping[str, Any] | None = None,
        timeout: float = 600.0,
        retries: int = 6,
        backoff: float = 1.0,
    ) -> None:
        if not isinstance(model, str) or not model:
            raise UsageError(f"model must be the name that the server knows, not {model!r}")
        if not 0 < timeout < math.inf:
            raise UsageError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.model = model
        self.base_url = server_url(base_url)
        if api_key is None and is_same_server(base_url, None):
            api_key = os.environ.get("OPENAI_API_KEY")
        self._api_key = (api_key or "").strip()
        if not re.fullmatch(r"[ -~]*", self._api_key):
            raise UsageError("the API key holds a line break or a character that is not ASCII")
        if self.base_url == OPENAI and not self._api_key:
            raise UsageError(
                "name your server with --base-url, or give a key for OpenAI's: set OPENAI_API_KEY"
                + (", and name it with --api-key-env" if base_url else "")
            )
        self._timeout, self._backoff = timeout, backoff
        self._retries = whole_number("retries", retries, 0)
        sampling = {"temperature": temperature, "top_p": top_p, "max_tokens": max_tokens}
        self._sampling = {name: value for name, value in sampling.items() if value is not None}
        self._extra = dict(extra_body or {})
        if token_ids:
            self._extra |= {"return_token_ids": True, "logprobs": True}
        self._length_field = "max_tokens"
        self._bridges: tuple[str, ...] = ()
        self._needs_plain_roles = False
        self._truncation = TruncationWatch()
        self._connections = Connections(self.base_url, self._api_key)

    @property
    def settings(self) -> dict[str, Any]:
        """What decides the replies, for the episode record. The URL and the key are not in it, and
        a digest stands for each value of `extra_body` that is not known to be harmless."""
        return {"model": self.model, **self._sampling, **harmless_only(self._extra)}

    def __call__(self, observation: Observation) -> Sampled:
        bridges, options = self._bridges, _options_of(observation)
        body, notes = self._body(observation, bridges), {"bridges": list(bridges), "resends": 0}
        try:
            sampled = self._ask_until_answered(body, notes)
        except ModelError as error:
            messages = body["messages"]
            is_about_system = is_about_roles(error) or "system message" in str(error).lower()
            if is_about_system and with_plain_roles(messages) != messages:
                self._needs_plain_roles = True
                return self(observation)
            # A caller may never have run `check`, or the server was too busy to say.
            if is_about_roles(error) and self._bridges == bridges:
                self._find_bridges(bool(observation.get("tools")))
            if is_about_roles(error) and self._bridges != bridges:
                return self(observation)
            if not self._check(bridges, options).blames_history(error, observation):
                if options and self._check(bridges).blames_history(error, observation):
                    raise UsageError(
                        f"{error}. The agent asks for {' and '.join(options)}, and the server "
                        "takes the request only without"
                    ) from None
                raise
            sampled = self._ask_once_more(body, error, notes)
        read = reported_tokens(sampled.sampling, "prompt")
        size = sampled.sampling.pop("request_bytes", 0)
        if self._truncation.was_cut(
            read, size, lambda: self._check(bridges).stops_at(read, observation)
        ):
            raise ContextOverflow(self._say(f"cut the prompt to {read:,} tokens"))
        sampled.sampling |= {name: note for name, note in notes.items() if note}
        return sampled

    def check(self, tools: bool = True) -> None:
        """Raises `UsageError` for a wrong URL, key or model, or if `tools` would be ignored.

        It also finds the orders of roles that the server refuses, which are then bridged.
        """
        if self._check().run(tools):
            self._find_bridges(tools)

    def close(self) -> None:
        """Closes the connections. The next call opens new ones."""
        self._connections.close()

    def _body(self, observation: Observation, bridges: Collection[str] = ()) -> dict[str, Any]:
        messages = for_server(observation["messages"], observation.get("tools") or ())
        if self._needs_plain_roles:
            messages = with_plain_roles(messages)
        body = {
            "model": self.model,
            "messages": bridged(messages, bridges) if bridges else messages,
        }
        if observation.get("tools"):
            body["tools"] = observation["tools"]
        return {**body, **_options_of(observation), **self._sampling, **self._extra}

    def _ask_until_answered(self, body: dict[str, Any], notes: dict[str, Any]) -> Sampled:
        while True:
            try:
                return self._ask(body, self._timeout)
            except ModelError as error:
                if error.status == 401:
                    raise UsageError(f"{error}. Check the API key.") from None
                is_last = not error.is_passing or notes["resends"] == self._retries
                # If the server is well, the reply was too long, and a new one would be a second
                # try. A gateway's time-out is as often its own, so it is retried first.
                is_slow = error.meaning == "timeout" and (is_last or isinstance(error, _TimedOut))
                if is_slow and self._check().is_answering():
                    return _lost_reply(finish_reason="length", timed_out=True)
                if is_last:
                    raise
                # Without jitter, all the episodes that failed together would come back together.
                wait = self._backoff * 2 ** min(notes["resends"], 20) * (1 - random.random() / 4)
                wait = min(max(wait, error.wait), _LONGEST_WAIT)
                _log.info("%s; sending again in %.1f s", error, wait)
                time.sleep(wait)
                notes["resends"] += 1

    def _ask_once_more(
        self, body: dict[str, Any], refusal: ModelError, notes: dict[str, Any]
    ) -> Sampled:
        """The server has just taken a shorter history, perhaps only because it has recovered."""
        if refusal.meaning == "prompt_filtered" and has_reply(body["messages"]):
            return _lost_reply(finish_reason="content_filter", call_error=FILTERED)
        notes["resends"] += 1
        try:
            return self._ask(body, self._timeout)
        except ModelError as error:
            if error.status != refusal.status:
                raise
        overflow = ContextOverflow(f"{refusal}. It takes a shorter history")
        overflow.is_inferred = True
        raise overflow from None

    def _check(
        self, bridges: Collection[str] = (), options: Mapping[str, Any] | None = None
    ) -> ServerCheck:
        def ask(observation: Observation, **changes: Any) -> Sampled:
            observation = {**observation, **(options or {})}
            body = {"max_tokens": PROBE_TOKENS, **self._body(observation, bridges), **changes}
            return self._ask(body, min(self._timeout, _CHECK_SECONDS))

        return ServerCheck(self.model, ask, self._listed_models)

    def _find_bridges(self, tools: bool) -> None:
        if not (found := set(self._check().bridges(tools))) <= set(self._bridges):
            self._bridges = tuple(sorted({*self._bridges, *found}))
            warnings.warn(f"{self.model}'s server {in_words(self._bridges)}.", stacklevel=3)

    def _listed_models(self) -> list[str]:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            listed = json.loads(self._connections.request("/models", None, 10).text)["data"]
            return [str(n) for each in listed for n in (each["id"], *(each.get("aliases") or ()))]
        return []

    def _ask(self, body: dict[str, Any], seconds: float) -> Sampled:
        field, wait = self._length_field, ""
        sent = {field if key == "max_tokens" else key: value for key, value in body.items()}
        try:
            with self._connections.throttle:
                response = self._connections.request("/chat/completions", sent, seconds)
            status, text, wait, size = response
            if 200 <= status < 300:
                sampled = read_completion(text)
                sampled.sampling["request_bytes"] = size
                return sampled
            complaint = read_complaint(status, text)
        except BadCompletion as problem:
            if not problem.error:
                raise ModelError(self._say(f"gave no usable reply: {problem}")) from None
            complaint = read_complaint(200, problem.error)
        except TimeoutError:
            raise _TimedOut(self._say(f"did not answer within {seconds:g} s"), 408) from None
        except ConnectionError as error:
            raise ModelError(self._say(f"did not answer: {error}")) from None
        status, said = complaint.status, complaint.words
        if status in (401, 403) and not self._connections.credential:
            said += " (no key was given for this server, so none was sent)"
        if complaint.meaning == "overflow":
            raise ContextOverflow(self._say(f"said: {said}"))
        if complaint.meaning == "bad_call":
            message = {"role": "assistant", "content": complaint.written or _LOST_REPLY}
            return Sampled(message, {"call_error": UNPARSED_CALL})
        if complaint.meaning == "cut_off":
            return _lost_reply(finish_reason="length")
        if complaint.meaning == "reply_filtered":
            return _lost_reply(finish_reason="content_filter", call_error=FILTERED)
        if status == 400 and "max_tokens" in sent and "max_completion_tokens" in said:
            self._length_field = "max_completion_tokens"
            return self._ask(body, seconds)
        seconds_asked = float(wait) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", wait) else 0.0
        if complaint.meaning == "crowded":
            self._connections.throttle.narrow()
        words = self._say(f"answered {status or 200}: {said}")
        raise ModelError(words, status, seconds_asked, complaint.meaning)

    def _say(self, what: str) -> str:
        """These words end up in records, and servers repeat requests in their errors."""
        url = urlsplit(self.base_url)
        login = [unquote(part or "") for part in (url.username, url.password)]
        query = [value for pair in url.query.split("&") for value in pair.split("=", 1)[-1:]]
        given = (self._connections.credential, *login, *query, *map(unquote, query))
        text = f"{self._connections.address} {blanked(what, [*given, *unrecorded(self._extra)])}"
        return clip(" ".join(text.split()), 600).replace("\n", " ").rstrip(".")


class _TimedOut(ModelError):
    """Our own wait ran out."""


def _options_of(observation: Observation) -> dict[str, Any]:
    return {name: observation[name] for name in REPLY_OPTIONS if name in observation}


def _lost_reply(**sampling: Any) -> Sampled:
    return Sampled({"role": "assistant", "content": ""}, sampling)
