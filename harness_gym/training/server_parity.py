"""Finds where training would show a model something other than a server would.

Training keeps every sampled token, and a server renders the whole history anew for each reply. A
chat template that rewrites earlier turns makes the two differ.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness_gym.policies import TokenTrail
from harness_gym.policies.chat_template import ChatTemplate
from harness_gym.policies.messages import for_template
from harness_space import Harness, ToolSpec
from harness_space.config.dry_run import plain_episode
from harness_space.text import shared_length

_THOUGHT = "(a thought)"
_SHOWN_CHARS = 60
_DROPS_REASONING = "training shows the model earlier reasoning that a server would drop"


def differences_from_a_server(
    harnesses: Sequence[Harness],
    tools: tuple[ToolSpec, ...],
    tokenizer: Any,
    template: ChatTemplate,
    new_trail: Callable[[], TokenTrail],
) -> Iterator[str]:
    """A sentence for each difference, from one scripted episode under each harness."""
    struck: dict[str, dict[str, None]] = defaultdict(dict)
    example = ""
    for harness in harnesses:
        for trained, served in _both_prompts(harness, tools, tokenizer, template, new_trail()):
            if trained.count(_THOUGHT) > served.count(_THOUGHT):
                struck[_DROPS_REASONING][harness.name] = None
            elif trained != served:
                example = example or _first_difference(trained, served)
                struck[example][harness.name] = None
    for difference, names in struck.items():
        yield f"Under {len(names)} of {len(harnesses)} harnesses, {difference}: {', '.join(names)}."
    if struck:
        yield (
            "Scores from a server may differ there for that reason alone. To avoid it, train and "
            "serve with a chat template that leaves earlier turns as they were written."
        )


def _both_prompts(
    harness: Harness,
    tools: tuple[ToolSpec, ...],
    tokenizer: Any,
    template: ChatTemplate,
    trail: TokenTrail,
) -> Iterator[tuple[str, str]]:
    def encode(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False))

    def decode(ids: list[int]) -> str:
        return str(tokenizer.decode(ids, skip_special_tokens=False))

    for dialogue, reply in plain_episode(harness, tools):
        observation = dialogue.observation()
        messages, shown = for_template(observation["messages"]), observation["tools"]
        served = template.render(messages, shown)
        yield decode(trail.prompt_ids(observation)), decode(encode(served))
        [reply] = for_template([{**reply, "reasoning_content": _THOUGHT}])
        text = template.written(reply, shown)
        dialogue.step(trail.add_reply(encode(text), "stop"))


def _first_difference(trained: str, served: str) -> str:
    start = max(0, shared_length(trained, served) - _SHOWN_CHARS // 4)
    ours, theirs = (text[start : start + _SHOWN_CHARS] for text in (trained, served))
    return f"a server would rewrite earlier turns, such as {ours!r} to {theirs!r}"
