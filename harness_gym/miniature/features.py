"""What the miniature's policy can make out in a prompt: hashed words, and its own commands."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from harness_space.calls import Message

Vector = NDArray[np.float32]

CONTEXT_SIZE = 1024
OPTION_SIZE = 512
RECAP = "Done so far: "

_WORD = re.compile(r"\b[a-z_]+\b")
_NOUN = re.compile(r"([a-z]+) \d+")
_TASK = re.compile(r"Your task is to: (.*)")
_ADMISSIBLE = re.compile(r"Admissible now: (.*)")
_RECAP = re.compile(f"{RECAP}(.*)")
_HANDLING = ("take", "move", "put", "clean", "heat", "cool")


class View(NamedTuple):
    """`done` holds the commands that the prompt still shows, as calls or in a recap."""

    context: Vector
    task: str
    commands: list[str]
    done: list[str]


def read(messages: list[Message]) -> View:
    task = _TASK.findall(messages[1]["content"])[0]
    listings = (_ADMISSIBLE.search(message["content"]) for message in reversed(messages))
    commands = next(found for found in listings if found)[1].split(", ")
    done = _done(messages)
    handled = next((pattern(c, task) for c in reversed(done) if c.startswith(_HANDLING)), "")
    context = (
        _words("system", messages[0]["content"])
        + _words("last", _ADMISSIBLE.sub("", messages[-1]["content"]))
        + _stage(task, handled)
        + _field("possible", frozenset(pattern(command, task) for command in commands))
    )
    return View(context, task, commands, done)


@lru_cache(maxsize=1 << 16)
def pattern(command: str, task: str) -> str:
    """`take mug 1 from shelf 2` as `take goal from other`, if the task names a mug but no shelf."""
    words = _WORD.findall(task)

    def role(noun: re.Match[str]) -> str:
        return "last" if noun[1] == words[-1] else "goal" if noun[1] in words else "other"

    return _NOUN.sub(role, command)


def command_features(command: str, task: str, is_repeat: bool) -> Vector:
    nouns = _NOUN.findall(command)
    return _command_features(pattern(command, task), nouns[-1] if nouns else "", is_repeat)


@lru_cache(maxsize=1 << 12)
def _command_features(shape: str, noun: str, is_repeat: bool) -> Vector:
    verb = shape.split()[0]
    names = [f"shape {shape}", f"noun {verb} {noun}", f"repeat {verb} {is_repeat}"]
    return hashed([*names, f"repeat {shape} {is_repeat}"], OPTION_SIZE)


@lru_cache(maxsize=256)
def tool_features(name: str, description: str) -> Vector:
    words = {f"about {word}" for word in _WORD.findall(description.lower())}
    return hashed([f"name {name}"], OPTION_SIZE) + hashed(words, OPTION_SIZE)


def hashed(names: Iterable[str], size: int) -> Vector:
    """A bag of names as a vector of length 1, so that a long text weighs no more than a short."""
    counts = np.bincount([crc32(name.encode()) % size for name in names], minlength=size)
    return (counts / max(float(np.sqrt(counts @ counts)), 1)).astype(np.float32)


def _done(messages: list[Message]) -> list[str]:
    done: list[str] = []
    for message in messages[2:]:
        if message["role"] != "tool" and (recap := _RECAP.search(message["content"])):
            recalled = recap[1].split("; ")
            known = set(recalled)
            done = recalled + [command for command in done if command not in known]
        for call in message.get("tool_calls", ()):
            done += _arguments(call["function"]["arguments"])
    return done


@lru_cache(maxsize=1 << 12)
def _arguments(text: str) -> list[str]:
    return list(json.loads(text).values())


@lru_cache(maxsize=1 << 12)
def _words(place: str, text: str) -> Vector:
    return _field(place, frozenset(_WORD.findall(text.lower())))


@lru_cache(maxsize=1 << 12)
def _field(place: str, names: frozenset[str]) -> Vector:
    return hashed([f"{place} {name}" for name in names], CONTEXT_SIZE)


@lru_cache(maxsize=1 << 12)
def _stage(task: str, handled: str) -> Vector:
    pairs = _field(f"after {handled}", frozenset(_WORD.findall(task)))
    return pairs + hashed([f"handled {handled}"], CONTEXT_SIZE)
