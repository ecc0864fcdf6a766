"""Runs BFCL's own classes and its own checker, without its executor.

That executor passes each call to `eval` as text, and keeps its instances in module globals. Here a
call is a method's name and its arguments, and instances belong to one episode.
"""

import builtins
import decimal
import hashlib
import json
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from harness_gym.envs.bfcl.dataset import CODE, CODE_DIGEST, MODULES
from harness_gym.storage.json_files import read_bytes
from harness_space import ToolCall, UsageError

FAILED = "Error during execution: "
Turns = Sequence[Sequence[ToolCall]]

_MOST_DIGITS = 4_000
# Some methods write to their module's globals, or set a precision for the whole process.
_running = threading.Lock()


class Upstream:
    """Its modules stay out of `sys.modules`, where a user may have another version of BFCL."""

    def __init__(self, folder: Path) -> None:
        if find_spec("mpmath") is None:
            raise UsageError('BFCL needs the bfcl extra: pip install ".[bfcl]"')
        self._sources = {name: read_bytes(folder / path) for name, path in CODE.items()}
        # A record names its tasks' folder, and must not be able to choose what code runs.
        if code_digest(self._sources) != CODE_DIGEST:
            raise UsageError(
                f"the code in {folder} is not that of bfcl-eval 2026.3.23, so it is not run. "
                "Run `harness-gym data get bfcl`"
            )
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self.classes = {name: getattr(self._load(MODULES[name]), name) for name in MODULES}
        self._checker = self._load("multi_turn_checker").multi_turn_checker

    def verdict(self, entry: Mapping[str, Any], made: Turns, reference: Turns) -> dict[str, Any]:
        """The checker plays both lists of calls again from the start, and compares each turn."""
        sides: dict[str, Instances] = {}

        def execute(func_call_list: Sequence[ToolCall], model_name: str, **_: Any) -> Any:
            if model_name not in sides:
                sides[model_name] = Instances(self, entry)
            return list(map(sides[model_name].run, func_call_list)), sides[model_name].instances

        names = {**self._checker.__globals__, "execute_multi_turn_func_call": execute}
        steps = [[[call] for call in turn] for turn in made]
        found = FunctionType(self._checker.__code__, names)(steps, reference, entry, "", "policy")
        return dict(found)

    def _load(self, name: str) -> ModuleType:
        if name not in self._modules:
            module = self._modules[name] = ModuleType(f"bfcl.{name}")
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
            exec(compile(self._sources[name], self._folder / CODE[name], "exec"), vars(module))
        return self._modules[name]

    def _import(self, name: str, *rest: Any, **named: Any) -> ModuleType:
        if name.startswith("bfcl_eval."):
            return self._load(name.rpartition(".")[2])
        return builtins.__import__(name, *rest, **named)


@cache
def load_upstream(folder: Path) -> Upstream:
    return Upstream(folder)


def code_digest(sources: Mapping[str, bytes]) -> str:
    """A checkout on Windows has other line ends."""
    return hashlib.sha256(b"\0".join(sources.values()).replace(b"\r\n", b"\n")).hexdigest()


class Instances:
    """A task's classes in their starting state."""

    def __init__(self, upstream: Upstream, entry: Mapping[str, Any]) -> None:
        self.instances: dict[str, Any] = {}
        for name in entry["involved_classes"]:
            instance = upstream.classes[name]()
            if hasattr(instance, "_load_scenario"):
                scenario = deepcopy(entry["initial_config"].get(name, {}))
                instance._load_scenario(scenario, long_context="long_context" in entry["id"])
            # A long context adds its module's own dicts, which every episode would then share.
            self.instances[name] = deepcopy(instance)

    def run(self, call: ToolCall) -> str:
        """The result as BFCL writes it, since its checker compares those texts."""
        owner = next(each for each in self.instances.values() if hasattr(each, call.tool))
        with _running, _own_precision():
            try:
                _refuse_endless(call)
                return _written(getattr(owner, call.tool)(**deepcopy(call.arguments)))
            except Exception as error:
                return f"{FAILED}{error}"


def _written(result: Any) -> str:
    try:
        return json.dumps(result) if type(result) is dict else str(result)
    except (TypeError, ValueError):
        return str(result)


@contextmanager
def _own_precision() -> Iterator[None]:
    import mpmath

    with decimal.localcontext(), mpmath.workprec(mpmath.mp.prec):
        yield


def _refuse_endless(call: ToolCall) -> None:
    """These would compute for hours, in our process and beyond any time limit."""
    given = call.arguments
    digits = max(abs(given.get(name) or 0) for name in ("precision", "decimal_places"))
    if call.tool == "power" and type(given["base"]) is type(given["exponent"]) is int:
        digits = given["exponent"] * math.log10(abs(given["base"]) or 1)
    if digits > _MOST_DIGITS:
        raise ValueError(f"the result would have more than {_MOST_DIGITS} digits")
