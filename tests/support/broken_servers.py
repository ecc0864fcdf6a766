"""Scripted replies that score zero for a mechanical reason, as `ModelServer` takes them."""

from support.chat import call
from support.model_server import OVERFLOW, Raw, completion


def overflows(request):
    if len(request["messages"]) > 2:
        return OVERFLOW
    return call("say_back", {"text": "Hello."})


def is_cut_off(request):
    body = completion("Let me think about what the")
    body["choices"][0]["finish_reason"] = "length"
    return Raw(200, body)


BROKEN = {
    "overflow": (overflows, "outgrew the model's window", "--max-model-len"),
    "cut_off": (is_cut_off, "cut off by the token limit", "--max-tokens"),
    "no_call": (lambda _: "I have no way to add.", "never called a tool", "chat template"),
    "unknown_tools": (lambda _: call("functions.add", {}), "were not offered", "parser"),
    "unreadable_calls": (lambda _: "add_to_tally(amount=3)", "not be read", "--call-format"),
    "bad_arguments": (lambda _: call("add_to_tally", {}), "did not fit", "schemas"),
    "turn_limit": (lambda _: call("say_back", {"text": "Hm."}), "out of turns", "--max-turns"),
}
"""For each cause: the replies, words of its headline, and words of its fix."""
