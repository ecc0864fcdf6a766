"""Short requests that show what is wrong with a server, or what it insists on."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from harness_gym.policies.messages import without_the_policy
from harness_gym.policies.role_order import needed_bridges
from harness_gym.policies.server_errors import ModelError
from harness_gym.policies.templates import PROBE, PROBE_TOOL
from harness_gym.rollouts import ContextOverflow, Sampled
from harness_gym.rollouts.usage import reported_tokens
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.errors import UsageError, suggestion

PROBE_TOKENS = 16
_TOKENS_FOR_A_CALL = 1024
_PADDING = " and so on" * 64
_SLACK_TOKENS = 32
_ONE_LINE = [{"role": "user", "content": PROBE}]
_ABOUT_ROLES = re.compile(r"\broles?\b|alternat|successive|consecutive", re.IGNORECASE)
_TOOLS_FIX = (
    "Start the server with a chat template that shows tools: for vLLM, --enable-auto-tool-choice "
    "--tool-call-parser hermes --chat-template FILE; for llama.cpp, --jinja --chat-template-file "
    "FILE."
)


def has_reply(messages: list[Message]) -> bool:
    return any(message["role"] == "assistant" for message in messages)


def is_about_roles(error: ModelError) -> bool:
    return bool(_ABOUT_ROLES.search(str(error)))


def _tokens_read(reply: Sampled) -> int:
    return reported_tokens(reply.sampling, "prompt")


@dataclass(frozen=True)
class ServerCheck:
    """`ask(observation, **changes)` sends one request, with these changes to its body."""

    model: str
    ask: Callable[..., Sampled]
    listed_models: Callable[[], list[str]]

    def run(self, tools: bool) -> bool:
        """Raises `UsageError` for a mistake. False if the server is too busy to say."""
        plain = self._probe([])
        if plain is None:
            return False
        self._check_name()
        with_tools = self._probe([PROBE_TOOL]) if tools else None
        if with_tools is not None and not with_tools.action.get("tool_calls"):
            read = _tokens_read(plain)
            if read and read == _tokens_read(with_tools) and self._cannot_call(read):
                raise UsageError(
                    f"{self.model} never sees its tools: a prompt is {read} tokens long with them "
                    f"and without, and it makes no call when asked to. {_TOOLS_FIX}"
                )
        return True

    def _cannot_call(self, one_line_tokens: int) -> bool:
        """A server may only be leaving tools out of its count, or giving a fixed count."""
        asked = [{"role": "user", "content": f"Call the tool that you were given. {PROBE}"}]
        with suppress(ModelError, ContextOverflow):
            reply = self._ask(asked, [PROBE_TOOL], max_tokens=_TOKENS_FOR_A_CALL)
            return _tokens_read(reply) > one_line_tokens and not reply.action.get("tool_calls")
        return False

    def stops_at(self, tokens: int, observation: Observation) -> bool:
        """Whether a longer prompt than this one counts as many `tokens`, and a short one fewer.

        The task is what grows, since a server that drops whole messages drops that first.
        """
        messages = list(observation["messages"])
        task = next((n for n, each in enumerate(messages) if each["role"] == "user"), 0)
        for at, more in ((task, _PADDING), (-1, f"\n{PROBE}")):
            content = messages[at].get("content") or ""
            added: Any = [{"type": "text", "text": more}] if isinstance(content, list) else more
            messages[at] = {**messages[at], "content": content + added}
        with suppress(ModelError, ContextOverflow):
            longer = _tokens_read(self._ask(messages, observation.get("tools") or []))
            if abs(longer - tokens) < _SLACK_TOKENS:
                return _tokens_read(self._ask(_ONE_LINE, [], max_tokens=PROBE_TOKENS)) < tokens
        return False

    def is_answering(self) -> bool:
        """A refusal is an answer too."""
        try:
            self._ask(_ONE_LINE, [], max_tokens=PROBE_TOKENS)
        except ModelError as error:
            return not error.is_passing
        return True

    def blames_history(self, error: ModelError, observation: Observation) -> bool:
        """Whether the server takes the request once the policy's part in it is cut out."""
        messages, tools = observation["messages"], observation.get("tools") or []
        # A template that chokes on a reply gives 500.
        is_crash = error.status == 500 and error.meaning == "passing" and has_reply(messages)
        if is_crash or (error.status in (400, 413, 422) and not error.is_passing):
            with suppress(ModelError, ContextOverflow):
                self._ask(without_the_policy(messages, tools), tools)
                return True
        return False

    def bridges(self, tools: bool) -> tuple[str, ...]:
        def accepts(messages: list[Message]) -> bool:
            try:
                self._ask(messages, [PROBE_TOOL] * tools, max_tokens=PROBE_TOKENS)
            except ModelError as error:
                # Some servers report a template's refusal as a fault of their own.
                if error.is_passing and not is_about_roles(error):
                    raise
                return False
            return True

        with suppress(ModelError, ContextOverflow):
            return needed_bridges(accepts, tools)
        return ()

    def _ask(self, messages: list[Message], tools: list[Any], **changes: Any) -> Sampled:
        return self.ask({"messages": messages, "tools": tools}, **changes)

    def _probe(self, tools: list[Any]) -> Sampled | None:
        try:
            return self._ask(_ONE_LINE, tools)
        except ContextOverflow as error:
            raise UsageError(f"even a one-line prompt does not fit: {error}") from None
        except ModelError as error:
            if error.status and error.is_passing:
                return None
            raise UsageError(f"{error}. {self._fix(error.status, bool(tools))}") from None

    def _check_name(self) -> None:
        """A name that is not listed may be an alias, unless the server answers to any name."""
        names = self.listed_models()
        files = {each for name in names for each in (PurePath(name).name, PurePath(name).stem)}
        if not names or self.model in (*names, *files):
            return
        with suppress(ModelError):
            self._ask(_ONE_LINE, [], model="no-such-model", max_tokens=1)
            raise UsageError(f"the server answers to any name. {self._no_such_model(names)}")

    def _no_such_model(self, names: list[str]) -> str:
        return f"It has no model {self.model!r}. {suggestion(self.model, names)}"

    def _fix(self, status: int, with_tools: bool) -> str:
        if status in (401, 403):
            return "Check the API key."
        if with_tools:
            return _TOOLS_FIX
        if status in (400, 404, 422) and (names := self.listed_models()):
            is_listed = self.model in names
            return "Check the sampling settings." if is_listed else self._no_such_model(names)
        return "Check that the server is running, and that the URL is right: most end in /v1."
