"""What a policy did, apart from its score."""

from collections import Counter

from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.diagnostics import MISHAPS, count_mishaps

COUNTS = {
    "format_errors": "Calls that could not be parsed.",
    "unknown_tools": "Calls to a tool that the harness does not offer.",
    "bad_arguments": "Calls whose arguments do not fit the tool.",
    "distractor_calls": "Calls to a tool that does nothing useful.",
    "workflow_reminders": "Plans or progress checks that had to be asked for twice.",
    "workflow_violations": "Plans or progress checks that were skipped even after the reminder.",
    "repeated_calls": "Calls with the same tool and arguments as the call before.",
    "failed_calls": "Calls that ran and failed.",
    "recoveries": "Times that one or more turns with an error were followed by one that worked.",
    **MISHAPS,
}

# The six behaviours of Harness Scaling (Bai et al.), with our own questions.
JUDGED = {
    "instruction_following": "Does it do what the task and the system prompt ask, and no more?",
    "interface_handling": "Does it call the right tools, by their offered names and arguments?",
    "observation_reading": "Does it act on what results really say, ignoring their wrapping?",
    "state_tracking": "Does it keep track of what is done and what remains, across summaries too?",
    "workflow_compliance": "Does it plan, check and summarize when it is asked to?",
    "error_recovery": "After an error, does it find the cause and try something better?",
}

_COUNT_OF_STATUS = {
    "format_error": "format_errors",
    "unknown_tool": "unknown_tools",
    "bad_arguments": "bad_arguments",
    "distractor": "distractor_calls",
    "failed": "failed_calls",
}
_ERRORS = frozenset({"format_error", "unknown_tool", "bad_arguments", "failed"})


def behaviour_counts(record: EpisodeRecord) -> dict[str, int]:
    counts = Counter(count_mishaps(record))
    previous, in_trouble = None, False
    for step in record.steps:
        counts["workflow_reminders"] += step.reminded
        counts["workflow_violations"] += step.violation
        for call in step.calls:
            if call.status == "not_run":
                continue
            counts[_COUNT_OF_STATUS.get(call.status, "")] += 1
            current = (call.tool, call.arguments) if call.status in ("ok", "failed") else None
            counts["repeated_calls"] += current is not None and current == previous
            previous = current
        # Calls in one reply are written before any result is seen, so only a later one recovers.
        statuses = {call.status for call in step.calls}
        if statuses & _ERRORS:
            in_trouble = True
        elif in_trouble and "ok" in statuses:
            counts["recoveries"] += 1
            in_trouble = False
    return {name: counts[name] for name in COUNTS}


def spelt_out(name: str) -> str:
    return name.replace("_", " ")
