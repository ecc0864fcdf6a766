"""Describes the public surface as JSON. `tests/samples/surface-*.json` are releases' own."""

import inspect
import re
from contextlib import suppress
from importlib import import_module

import gymnasium as gym
import typer

from harness_gym.cli.app import app
from harness_space import UsageError


def listed_names(page):
    rows = re.findall(r"^\| `([a-z_.]+)` \| (`.*) \|$", page, re.M)
    return {module: re.findall(r"`(\w+)`", names) for module, names in rows}


def surface(page):
    """What needs an extra that is not installed is left out."""
    names = {}
    for module, listed in listed_names(page).items():
        with suppress(ImportError, UsageError):
            for name in listed:
                names |= _described(f"{module}:{name}", getattr(import_module(module), name))
    ours = re.compile(r"Harness|ALFWorldText")
    return {
        "names": names,
        "commands": dict(_commands("harness-gym", typer.main.get_command(app))),
        "ids": " ".join(sorted(filter(ours.match, gym.registry))),
    }


def _described(name, thing):
    found = {name: _parameters(thing)}
    for owner in thing.__mro__ if inspect.isclass(thing) else ():
        if owner.__module__.startswith(("harness_", "orthogonal_")):
            for member in vars(owner):
                if not member.startswith(("_", "model_")):
                    found[f"{name}.{member}"] = _parameters(getattr(thing, member, None))
    return found


def _parameters(thing):
    """In order. `=` follows one with a default, and `*` comes before one that must be named."""
    if not (inspect.isclass(thing) or inspect.isroutine(thing)):
        return ""
    with suppress(ValueError, TypeError):
        marks = {"KEYWORD_ONLY": "*", "VAR_POSITIONAL": "...", "VAR_KEYWORD": "**"}
        return " ".join(
            marks.get(each.kind.name, "") + each.name + "=" * (each.default is not each.empty)
            for each in inspect.signature(thing).parameters.values()
        )
    return ""


def _commands(name, command):
    def spelt(each):
        is_flag = each.param_type_name == "option"
        words = [*each.opts, *each.secondary_opts] if is_flag else [each.name]
        return (("*" if is_flag else "") + word + "=" * (not each.required) for word in words)

    yield name, " ".join(word for each in command.params for word in spelt(each))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)
