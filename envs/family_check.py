"""Tries a family as the env will, and says what its author has to mend."""

import inspect
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from difflib import get_close_matches
from numbers import Real
from traceback import extract_tb
from typing import Any

from harness_gym.envs.core.family import Ending, Family, Score, World
from harness_gym.envs.core.plain_classes import as_family
from harness_gym.envs.core.renaming_check import renaming_report
from harness_gym.envs.functions.world import FunctionWorld
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec, load_space
from harness_space.steps import CallLog
from harness_space.tools.arguments import BadArgument, checked

# Each method's arguments, or None for a plain attribute.
_FAMILY_NEEDS = {"source": None, "task_ids": None, "open": ("task_id", "seed"), "close": ()}
_FAMILY_MAY = {"info_defaults": None, "left_out": None, "task_content": ("task_id",)}
_WORLD_NEEDS = {"briefing": None, "call": ("call",), "score": ("ending",), "close": ()}
_WORLD_MAY = {
    **dict.fromkeys(["info", "views", "panel", "evidence", "current_tools"], ()),
    "save_note": ("name", "text"),
    "malformed": ("log",),
    "user_reply": ("message",),
    "exact_tools": None,
    "unscored_on": None,
}
_Parts = Mapping[str, tuple[str, ...] | None]

_NONSENSE = "Sorry, no idea."
_SAMPLES = {"string": "?", "integer": 1, "number": 1.5, "boolean": True, "array": [], "object": {}}
_ALIKE = 0.84


class FamilyCheck:
    """`errors` spoil scores. `advice` is about what may be meant, but probably is not.

    Each maps a finding to the tasks that show it.
    """

    def __init__(self, family: Any, most_tasks: int) -> None:
        self.errors: dict[str, list[str]] = {}
        self.advice: dict[str, list[str]] = {}
        self._family, self._task = family, ""
        if self._has_parts(family, "family", _FAMILY_NEEDS, _FAMILY_MAY, _WORLD_MAY):
            ids = self._task_ids()
            places = sorted({n * len(ids) // most_tasks for n in range(most_tasks) if ids})
            tasks = [ids[place] for place in places]
            for self._task in tasks:
                self._check_task()
            if not self.errors:
                hazards = renaming_report(as_family(family), load_space(), tasks, calls_tools=False)
                self.advice |= {text: [""] for is_unfair, text in hazards if is_unfair}

    def _error(self, finding: str) -> None:
        self.errors.setdefault(finding, []).append(self._task)

    def _advise(self, finding: str) -> None:
        self.advice.setdefault(finding, []).append(self._task)

    @contextmanager
    def _trying(self, what: str, consequence: str = "", is_mistake: bool = True) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frame = extract_tb(error.__traceback__)[-1]
            where = f"{frame.filename}, line {frame.lineno}"
            report = self._error if is_mistake else self._advise
            report(f"{what} raised {type(error).__name__}: {error} ({where}){consequence}")

    def _has_parts(self, thing: Any, kind: str, needs: _Parts, may: _Parts, others: _Parts) -> bool:
        """Whether it is whole enough to be run."""
        public = (name for name in dir(thing) if name[0] != "_" and name not in {**needs, **may})
        own = [name for name in public if _defines(thing, name)]
        is_whole = True
        for part, arguments in {**needs, **may}.items():
            if _defines(thing, part):
                if problem := _misshapen(getattr(thing, part), arguments):
                    self._error(f"the {kind}'s {part} {problem}")
                    is_whole = False
                continue
            fitting = [
                n for n in own if callable(getattr(thing, n, None)) == (arguments is not None)
            ]
            meant = next((name for name in fitting if _is_like(name, part)), "")
            if part in needs and not (part == "close" and isinstance(thing, World | Family)):
                self._error(f"the {kind} has no {part}" + (meant and f"; is {meant} meant for it?"))
                is_whole = False
            elif meant:
                self._error(
                    f"the {kind}'s {meant} is never used. Did you mean {part}? If not, start its "
                    "name with an underscore"
                )
        for name in others.keys() & own:
            if not _misshapen(getattr(thing, name), others[name]):
                self._error(f"{name} is never used on the {kind}; it belongs on the {_other(kind)}")
        return is_whole

    def _task_ids(self) -> list[str]:
        ids = self._family.task_ids
        if isinstance(ids, str) or not isinstance(ids, Sequence) or not ids:
            self._error(f"task_ids must be a list of at least one id, not {ids!r:.60}")
        elif odd := [each for each in ids if not isinstance(each, str)]:
            self._error(f"each of task_ids must be text, and {odd[0]!r:.60} is not")
        elif (commonest := Counter(ids).most_common(1)[0])[1] > 1:
            self._error(f"task_ids holds {commonest[0]!r} more than once")
        else:
            return list(ids)
        return []

    def _check_task(self) -> None:
        """Each trial has a world of its own, as a world is scored only once."""
        openings, states = [], []
        for trial in (self._try_silence, self._try_nonsense, self._try_calls):
            with self._trying("opening or closing a world"):
                world = self._family.open(self._task, 0)
                if not self._has_parts(world, "world", _WORLD_NEEDS, _WORLD_MAY, _FAMILY_MAY):
                    return
                with closing(world):
                    if not self._is_sound(world.briefing):
                        return
                    openings.append(_outline(world.briefing))
                    states.append(world.user_state if isinstance(world, FunctionWorld) else world)
                    trial(world)
                self._try_hook(world, "evidence", (), dict, _is_json)
        if any(each != openings[0] for each in openings):
            self._error("the same task and seed give different prompts or tools")
        if len(states) > 1 and states[0] is states[1] and not _is_frozen(states[0]):
            self._advise(
                "every episode gets the same object as its state, so what one changes the others "
                "see. Make a new one each time"
            )

    def _is_sound(self, briefing: Any) -> bool:
        if not isinstance(briefing, Briefing):
            problem = f"the briefing must be a Briefing, not {briefing!r:.60}"
        elif not isinstance(briefing.task, str) or not briefing.task.strip():
            problem = "the briefing's task must be some text"
        elif not _is_list_of(briefing.rules, str):
            problem = "the briefing's rules must be a tuple of sentences"
        elif not _is_list_of(briefing.tools, ToolSpec):
            problem = "the briefing's tools must be a tuple of ToolSpecs"
        else:
            self._check_tools(briefing)
            return True
        self._error(problem)
        return False

    def _check_tools(self, briefing: Briefing) -> None:
        names = [tool.name for tool in briefing.tools]
        for tool in briefing.tools:
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
                self._error(f"chat APIs refuse the name {tool.name!r}; use letters, digits and _")
            if names.count(tool.name) > 1:
                self._error(f"two tools are called {tool.name}")
            for name in set(tool.optional) - set(tool.arguments):
                self._error(f"{tool.name} lists {name!r} as optional, and has no such argument")
            for kind in _unknown_types(dict(tool.arguments)):
                self._error(f"the schema of {tool.name} has the type {kind!r}, which JSON lacks")

    def _try_silence(self, world: Any) -> None:
        self._try_hook(world, "views", (), dict)
        self._try_hook(world, "panel", (), str)
        self._try_hook(world, "current_tools", (), object, lambda v: _is_list_of(v or (), ToolSpec))
        info = self._try_hook(world, "info", (), Mapping) or {}
        for key in info.keys() - as_family(self._family).info_defaults.keys():
            self._error(f"info() gives {key!r}, which is dropped unless info_defaults has it")
        self._try_hook(self._family, "task_content", (self._task,), bytes)
        self._try_score(world, Ending("max_turns", "", ()), "with no answer")

    def _try_nonsense(self, world: Any) -> None:
        self._try_hook(world, "user_reply", (_NONSENSE,), (str, type(None)))
        self._try_score(world, Ending("answer", _NONSENSE, ()), f"for the answer {_NONSENSE!r}")

    def _try_calls(self, world: Any) -> None:
        self._try_hook(world, "save_note", ("summary.md", "A note."), str)
        log = CallLog("unknown_tool", "There is no such tool.")
        self._try_hook(world, "malformed", (log,), (ToolResult, type(None)))
        # Those of `register_tasks` may act on real systems, and their errors are results anyway.
        for tool in () if isinstance(world, FunctionWorld) else world.briefing.tools:
            if (arguments := _sample_arguments(tool)) is None:
                continue
            with self._trying(f"{tool.name}({arguments})", ". Return a ToolResult that says so"):
                result = world.call(ToolCall(tool.name, arguments))
                if not isinstance(result, ToolResult) or not isinstance(result.output, str):
                    self._error(f"call must give a ToolResult of text, not {result!r:.60}")
                elif result.done:
                    return

    def _try_score(self, world: Any, ending: Ending, when: str) -> None:
        with self._trying(f"score, {when},", ", so such an episode scores 0", is_mistake=False):
            score = world.score(ending)
            if not isinstance(score, Score):
                self._error(f"score must give a Score, such as Score(1.0), not {score!r:.60}")
            elif not isinstance(score.value, Real) or not math.isfinite(score.value):
                self._error(f"a Score's value must be a finite number, not {score.value!r:.60}")
            elif score.value >= 1:
                self._advise("doing nothing earns full marks")

    def _try_hook(
        self,
        owner: Any,
        name: str,
        arguments: tuple[Any, ...],
        kind: Any,
        is_sound: Callable[[Any], bool] = lambda value: True,
    ) -> Any:
        if _defines(owner, name):
            with self._trying(name):
                value = getattr(owner, name)(*arguments)
                if isinstance(value, kind) and is_sound(value):
                    return value
                self._error(f"{name} may not give {value!r:.60}; see docs/families.md")
        return None


def described(findings: Mapping[str, list[str]]) -> list[str]:
    """A line for each, with a task that shows it."""
    lines = []
    for finding, tasks in findings.items():
        first, *others = dict.fromkeys(tasks)
        more = f" and {len(others)} more" if others else ""
        lines.append(f"{finding} [{first}{more}]" if first else finding)
    return lines


def _defines(thing: object, name: str) -> bool:
    """A default that it inherits does not count."""
    defaults = (inspect.getattr_static(base, name, base) for base in (World, Family))
    own = inspect.getattr_static(thing, name, None)
    return hasattr(thing, name) and not any(own is default for default in defaults)


def _other(kind: str) -> str:
    return "world" if kind == "family" else "family"


def _misshapen(part: Any, arguments: tuple[str, ...] | None) -> str:
    if arguments is None:
        return "must be a value or a property, not a method" if inspect.ismethod(part) else ""
    try:
        inspect.signature(part).bind(*arguments)
    except TypeError:
        return f"must be a method that takes ({', '.join(arguments)})"
    except ValueError:
        return ""
    return "must not be async" if inspect.iscoroutinefunction(part) else ""


def _is_like(name: str, part: str) -> bool:
    plain, wanted = (re.sub("^(get|on)|_", "", each.lower()) for each in (name, part))
    return sorted(plain) == sorted(wanted) or bool(get_close_matches(plain, [wanted], 1, _ALIKE))


def _is_list_of(given: Any, kind: type) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(each, kind) for each in given)


def _is_json(value: Any) -> bool:
    return bool(json.dumps(value))


def _is_frozen(state: Any) -> bool:
    return isinstance(state, str | bytes | int | float | tuple | frozenset | None)


def _outline(briefing: Briefing) -> object:
    tools = [(tool.name, tool.description, tool.arguments) for tool in briefing.tools]
    return briefing.task, briefing.rules, tools


def _unknown_types(schemas: Mapping[str, Any]) -> Iterator[str]:
    for schema in schemas.values():
        if isinstance(schema, Mapping):
            kind = schema.get("type", [])
            kinds = kind if isinstance(kind, list) else [kind]
            yield from (str(each) for each in kinds if str(each) not in (*_SAMPLES, "null"))
            yield from _unknown_types({**schema.get("properties", {}), "": schema.get("items")})


def _sample_arguments(tool: ToolSpec) -> dict[str, Any] | None:
    """Values that fit the schema and mean nothing; None if these simple ones do not fit."""
    arguments = {}
    for name, schema in tool.arguments.items():
        if name not in tool.optional:
            value = next(iter(schema.get("enum") or [_SAMPLES.get(str(schema.get("type")), "?")]))
            try:
                arguments[name] = checked(value, schema)
            except BadArgument:
                return None
    return arguments
