"""Mechanical reasons for a low score, each with its fix."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness_gym.report.transcripts import REMEMBERED, object_at
from harness_gym.rollouts import EpisodeRecord, StepRecord
from harness_gym.rollouts.diagnostics import count_mishaps
from harness_space.parsing.call_blocks import read_request
from harness_space.text import is_clipped

_LOW_SCORE = 0.5
# A limit that the user set is worth knowing of as soon as it is common. Bad calls under only some
# harnesses are what an evaluation is there to find, so those must be nearly everywhere.
_COMMON, _MOST, _NEARLY_ALL = 0.2, 0.5, 0.8
# Nobody asked for a cut, and the model is not to blame for what it never saw.
_RARE = 0.05
_BROKEN_JSON = re.compile("not valid JSON|not a JSON object|after its JSON object")
_OFF_FORMAT = re.compile(
    r"has no \S*action\S* block|reasoning and nothing else|think\S* block is never"
)


@dataclass(frozen=True)
class Cause:
    """It is reported once it explains a low score in `share` of the scored episodes."""

    headline: str
    fix: str
    share: float


CAUSES = {
    "result_cut": Cause(
        "Tools' results were cut to our limit, so the model never saw their middle",
        "Have the tool return less at a time, or raise the limit with "
        """--env-args '{"limits": {"output_chars": 64000}}'.""",
        _RARE,
    ),
    "scorer_failed": Cause(
        "The scorer failed on the policy's work",
        "Each of those scores 0. Their records have its traceback. If that work deserves marks, "
        "mend the scorer and write a new run.",
        _COMMON,
    ),
    "timed_out": Cause(
        "Replies took longer than the time-out",
        "Raise --timeout, or lower --concurrency or --max-tokens.",
        _COMMON,
    ),
    "filtered": Cause(
        "The server's content filter stopped replies",
        "Read what the model was shown just before. If it is harmless, relax the filter or use "
        "another server.",
        _COMMON,
    ),
    "cut_off": Cause(
        "Replies were cut off by the token limit",
        "Raise --max-tokens, or the server's own limit on a reply. A model that reasons first "
        "may need several thousand tokens.",
        _COMMON,
    ),
    "overflow": Cause(
        "The prompt outgrew the model's window",
        "The server refused or cut it. Give the server a larger window (--max-model-len in vLLM, "
        "--ctx-size in llama.cpp, OLLAMA_CONTEXT_LENGTH in Ollama), or lower --max-tokens, which "
        "many servers set aside from it.",
        _COMMON,
    ),
    "unreadable_calls": Cause(
        "The model's calls could not be read",
        "Check that the server parses this model's calls (--tool-call-parser in vLLM, --jinja in "
        "llama.cpp). With --local, name their form with --call-format.",
        _COMMON,
    ),
    "broken_json": Cause(
        "The model wrote broken JSON in its calls",
        "Their form was right, so this is the model's own mistake. Try a lower temperature, "
        "constrained decoding, or a model that is better at calls.",
        _COMMON,
    ),
    "reply_format": Cause(
        "The model did not keep to the reply format",
        "Its replies had no action, or never left their reasoning. That is the model's own "
        "mistake, so try one that follows instructions better, or fine-tune this one on the rows "
        "that harness-gym sft writes.",
        _COMMON,
    ),
    "no_call": Cause(
        "The model never called a tool",
        "It may not have been shown any. Check that the server's chat template renders tools "
        "(--jinja with --chat-template-file in llama.cpp), or with --local give --chat-template "
        "chatml. If it does see them, try a model that was trained to call tools.",
        _NEARLY_ALL,
    ),
    "remembered_names": Cause(
        "The model went by names from its training",
        "These harnesses showed other names, and the ladder's report lists those that it used. "
        "Train it under more wordings, as the HarnessRandomized envs give.",
        _COMMON,
    ),
    "unknown_tools": Cause(
        "Calls named tools that were not offered",
        "Compare the names that it calls with those at the top of a transcript. A prefix or a "
        "stray token points to the server's parser of calls. Other names mean that it goes by its "
        "training, which eval --ladder tests, or is not shown the tools: check the chat template.",
        _NEARLY_ALL,
    ),
    "bad_arguments": Cause(
        "Calls had arguments that did not fit their tools",
        "Read the error after a call. Empty arguments, or numbers sent as text, point to the "
        "server's parser of calls or to a chat template that leaves out the tools' schemas.",
        _NEARLY_ALL,
    ),
    "agent_failed": Cause(
        "The agent raised an error or exited with one",
        "Each episode's detail has the error. Many agents give up on a reply that they cannot use, "
        "so read the model's last one.",
        _COMMON,
    ),
    "turn_limit": Cause(
        "Episodes ran out of turns",
        "If the transcripts show progress, raise --max-turns. If they show the same calls over "
        "and over, more turns will not help; try a --temperature above zero.",
        _MOST,
    ),
}
NOT_THE_MODELS = ("result_cut", "scorer_failed", "timed_out", "filtered", "cut_off", "overflow")
"""Causes that lie with us, a server or a scorer. They are named before the others."""
FIXES_IN_TRAINING = {
    "result_cut": "Have the tool return less at a time, or raise the recipe's "
    "env.arguments.limits.output_chars.",
    "cut_off": "Raise the recipe's tokens.reply.",
    "overflow": "Raise the recipe's tokens.response, or its tokens.prompt.",
    "unreadable_calls": "If this does not fall as training goes on, check the recipe's "
    "call_format, or start from a model that already writes calls.",
    "no_call": "With no reward there is nothing to learn from. Start from a model that already "
    "calls tools, or fine-tune this one on the rows that harness-gym sft writes.",
    "unknown_tools": "Compare the names that it calls with those at the top of a transcript, and "
    "check the recipe's chat_template and call_format.",
    "bad_arguments": "Read the error after a call, and check the recipe's call_format.",
    "turn_limit": "If the transcripts show progress, raise the recipe's env.arguments.max_turns.",
}
"""A training run has no server, and a recipe in place of flags. Other fixes hold for it too."""
_CAUSE_OF_STATUS = {
    "format_error": "unreadable_calls",
    "unknown_tool": "unknown_tools",
    "bad_arguments": "bad_arguments",
}


def cause_of(record: EpisodeRecord) -> str:
    """For a low score, the earliest link in the chain: bad calls also use up turns and tokens."""
    if record.score is None or record.score >= _LOW_SCORE:
        return ""
    mishaps = count_mishaps(record)
    has_agent_failed = record.end_reason == "agent_failed"
    if mishaps["scorer_failures"] and not has_agent_failed:
        return "scorer_failed"
    for cause in ("timed_out", "filtered", "cut_off"):
        if 2 * mishaps[f"replies_{cause}"] >= max(1, len(record.steps)):
            return cause
    calls = [call for step in record.steps for call in step.calls if call.status != "not_run"]
    if not mishaps["overflows"] and any(call.tool and is_clipped(call.output) for call in calls):
        return "result_cut"
    if object_at(record.labels, REMEMBERED):
        return "remembered_names"
    if 2 * sum(map(_calls_with_broken_json, record.steps)) > len(calls):
        return "broken_json"
    off_format = (c for c in calls if c.status == "format_error" and _OFF_FORMAT.search(c.output))
    if 2 * len(list(off_format)) > len(calls):
        return "reply_format"
    statuses = Counter(call.status for call in calls)
    for status, cause in _CAUSE_OF_STATUS.items():
        if 2 * statuses[status] > statuses.total():  # type: ignore[index]
            return cause
    if mishaps["overflows"]:
        return "overflow"
    if mishaps["episodes_with_no_call"] and record.tools:
        return "no_call"
    if has_agent_failed:
        return "agent_failed"
    return "turn_limit" if record.end_reason in ("max_turns", "time_limit") else ""


def _calls_with_broken_json(step: StepRecord) -> int:
    errors = [call.output for call in step.calls if call.status == "format_error"]
    if not errors:
        return 0
    # An agent with a loop of its own words the error itself, so its calls are read again.
    native = (object_at(call, "function") for call in step.reply.get("tool_calls") or ())
    problems = [read_request(each.get("name"), each.get("arguments")).problem for each in native]
    return max(len(list(filter(_BROKEN_JSON.search, each))) for each in (errors, problems))


def common_causes(of_scored_episodes: Iterable[str]) -> list[dict[str, Any]]:
    """As `summary.json` holds them: those that are not the model's first, then by count."""
    counts = Counter(of_scored_episodes)
    scored = counts.total()
    return [
        {
            "cause": name,
            "episodes": count,
            "headline": CAUSES[name].headline,
            "text": f"That happened in {count:,} of {scored:,} scored episodes, each of which "
            f"scored under {100 * _LOW_SCORE:.0f} points.",
            "fix": CAUSES[name].fix,
        }
        for name, count in sorted(counts.most_common(), key=lambda c: c[0] not in NOT_THE_MODELS)
        if name and count >= CAUSES[name].share * scored
    ]
