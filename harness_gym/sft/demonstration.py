"""What an episode did, in terms that belong to no harness."""

import json
from typing import TypedDict

from harness_gym.envs.core.wrappers import READ_NOTE
from harness_gym.envs.sandbox.layout import NOTES
from harness_gym.rollouts import EpisodeRecord
from harness_space.dialogue import SUMMARY_NOTE
from harness_space.parsing.call_blocks import read_blocks
from harness_space.parsing.reply import text_of
from harness_space.steps import CallLog


class Turn(TypedDict):
    """`cued` has what was said to a plan or verify cue just before. With no `calls`, `text` is the
    final answer."""

    cued: dict[str, str]
    text: str
    calls: list[tuple[str, dict[str, object]]]


def turns_of(record: EpisodeRecord) -> list[Turn]:
    """Leaves out what only the harness caused: summaries, refused calls and distractors."""
    turns: list[Turn] = []
    cued: dict[str, str] = {}
    for step in record.steps:
        text = read_blocks(text_of(step.reply))[0]
        if step.phase in ("plan", "verify") and text:
            cued[step.phase], text = text, ""
        calls = [(call.tool, dict(call.arguments)) for call in step.calls if _is_work(call)]
        if calls or (step.phase == "act" and not step.calls):
            turns.append({"cued": cued, "text": text, "calls": calls})
            cued = {}
    return turns


def _is_work(call: CallLog) -> bool:
    """Reading the summary that one context policy saves is no part of the task."""
    reads_note = call.tool == READ_NOTE.name and call.arguments.get("name") == SUMMARY_NOTE
    names_note = f"{NOTES}/{SUMMARY_NOTE}" in json.dumps(call.arguments)
    return call.status in ("ok", "failed") and not (reads_note or names_note)
