"""Plays a record's replies again, and finds where the result parts from the record."""

from collections import deque
from itertools import zip_longest
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts.loop import NoMoreReplies, Sampled, run_episode
from harness_gym.rollouts.record import EpisodeRecord, StepRecord
from harness_space.dialogue import Observation
from harness_space.parsing.format_errors import add_format_errors
from harness_space.parsing.reply import read_reply
from harness_space.parsing.sampled import with_notes

_OWN_ENDINGS = ("answer", "done", "max_turns")


def replay(env: gym.Env[Any, Any], record: EpisodeRecord) -> EpisodeRecord:
    """Runs a recorded episode's calls again. No model is asked.

    Args:
        env: An env with the tasks and arguments that the episode had.
        record: The episode.

    Returns:
        A new record, whose score should equal the old one's.
    """
    core = cast(HarnessEnv, env.unwrapped)
    steps = deque(record.steps)

    def recorded_policy(observation: Observation) -> Sampled:
        if not steps:
            if record.score is None:
                raise RuntimeError(f"the record ends here: {record.error}")
            raise NoMoreReplies
        step = steps.popleft()
        action = with_notes(_action(step, core), step.cut_off, step.call_error)
        return Sampled(action, step.sampling)

    again = run_episode(
        env, recorded_policy, task=record.task, harness=record.harness, seed=record.seed
    )
    if again.end_reason == "context_overflow" and record.end_reason not in _OWN_ENDINGS:
        again.end_reason = record.end_reason
    return again


def first_difference(record: EpisodeRecord, again: EpisodeRecord) -> str:
    """Empty if the policy would have seen the same, and the episode ends the same."""
    if record.tools != again.tools:
        return "the tools differ"
    for number, (old, new) in enumerate(zip_longest(record.steps, again.steps), 1):
        if old is None or new is None:
            return f"it has {len(again.steps)} steps, not {len(record.steps)}"
        if (old.kept, old.added, old.tools) != (new.kept, new.added, new.tools):
            return f"the prompt of step {number} differs"
        if old.calls != new.calls:
            return f"the results of step {number} differ"
    if record.end_reason != again.end_reason:
        return f"it ends with {again.end_reason}, not {record.end_reason}"
    return "" if record.score == again.score else "only the score differs"


def _action(step: StepRecord, env: HarnessEnv) -> Any:
    """A message that was refused is stored repaired, and must not pass for a good one now."""
    statuses = [] if env.varies_in_flight else [call.status for call in step.calls]
    if statuses in (["format_error"], ["not_run"]):
        dialogue = env.episode.dialogue
        stored = with_notes(step.reply, step.cut_off, step.call_error)
        reply = read_reply(stored, env.limits.action_bytes, dialogue.tools.protocol)
        was_error = step.calls[0].status == "format_error"
        if was_error:
            add_format_errors(reply, dialogue.tools.protocol, dialogue.phase == "act")
        if len(reply.requests) != 1 or (was_error and not reply.requests[0].problem):
            return {"content": step.reply.get("content"), "tool_calls": "refused"}
    return step.reply
