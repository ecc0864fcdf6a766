"""The ways to add tasks of one's own. Each imports what it needs only when it is called."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from warnings import warn

import gymnasium as gym

from harness_gym.registration import register_family

ENTRY_POINTS = "harness_gym.families"

_NAME = re.compile(r"\w[\w.-]*")
_PROMPT_FILE = re.compile(r"\S+\.(md|txt)", re.IGNORECASE)


def register_tasks(
    name: str,
    tasks: str | os.PathLike[str] | Iterable[Mapping[str, Any] | str],
    tools: Iterable[Any] | Callable[..., Any] = (),
    *,
    score: Callable[..., Any],
    setup: Callable[..., Any] | None = None,
    teardown: Callable[..., Any] | None = None,
    handler: Callable[..., Any] | None = None,
    user: Callable[..., Any] | None = None,
    solution: Callable[..., Any] | None = None,
    prompt: str | os.PathLike[str] = "",
    rules: Iterable[str] = (),
    unscored_on: type[Exception] | Iterable[type[Exception]] = (),
) -> str:
    """Makes envs of your own tasks, tools and check.

    Any of the functions may be async. `docs/own-agent.md` has examples.

    Args:
        name: Goes into the ids.
        tasks: Prompts, dicts with a `prompt`, or a JSONL, JSON or CSV file of them.
        tools: Functions, OpenAI-style schemas, pairs of a schema and its function, or MCP servers;
            or a function of `(task, state)` that lists them. A tool whose first parameter is called
            `state` gets the episode's state.
        score: `score(task, state, answer)` grades an episode with a number, a bool or a `Score`.
        setup: `setup(task)` makes an episode's state, which is otherwise an empty dict.
        teardown: `teardown(state)` runs when the episode ends, however it ends.
        handler: `handler(name, arguments)` runs the tools that are bare schemas.
        user: `user(task, state, message)` replies to a message with no call, or gives None to end
            the episode.
        solution: `solution(task)` lists `(tool, arguments)` pairs and then the answer, for a model
            to imitate.
        prompt: Your agent's system prompt, or the path of a `.md` or `.txt` file. The base harness
            shows exactly this, and a harness with another system prompt adds this to its own.
        rules: Sentences to add to the harnesses' system prompts.
        unscored_on: Exceptions that the policy cannot have caused. Like connection errors, they are
            retried and then leave the episode unscored. Any other is shown to the policy if a tool
            raises it, and gives 0 if `score` does.

    Returns:
        The id `HarnessScaled-<name>-v0`. The `HeldOut`, `Randomized` and `Unseen` ids are
        registered too.
    """
    from harness_gym.envs.functions.family import TaskSet
    from harness_gym.envs.functions.toolbox import Toolbox
    from harness_gym.envs.functions.world import Hooks

    _check_name(name)
    outages = _exception_classes(unscored_on)
    wording, own_prompt = _sentences(rules), _prompt_text(prompt)
    hooks = Hooks(score, setup, teardown, user, wording, outages, own_prompt, solution)
    register_family(name, TaskSet.of(name, tasks, Toolbox(tools, handler), hooks))
    return _env_id(name)


def register_agent(
    name: str,
    tasks: str | os.PathLike[str] | Iterable[Mapping[str, Any] | str],
    run: Callable[..., Any],
    *,
    score: Callable[..., Any],
    setup: Callable[..., Any] | None = None,
    teardown: Callable[..., Any] | None = None,
    solution: Callable[..., Any] | None = None,
    is_side_call: Callable[[dict[str, Any]], bool] | None = None,
    seconds: float = 900,
    unscored_on: type[Exception] | Iterable[type[Exception]] = (),
) -> str:
    """Makes envs of your own agent, unchanged: its requests are the observations.

    Each episode's `setup`, `run`, `score` and `teardown` run in a process of their own, and may be
    async. `docs/own-agent.md` has examples.

    Args:
        name: Goes into the ids.
        tasks: As for `register_tasks`.
        run: `run(task, state, model)` runs the agent on the model at `model.base_url`, with
            `model.api_key` and `model.name`, and returns its answer.
        score: `score(task, state, answer)` grades an episode with a number, a bool or a `Score`.
        setup: `setup(task)` makes an episode's state, which is otherwise an empty dict.
        teardown: `teardown(state)` runs when the episode ends.
        solution: As for `register_tasks`, in the agent's own names for its tools.
        is_side_call: Says of a request whether it is beside the task, and not to be varied or
            trained on. By default, only a request for a title that goes nowhere is.
        seconds: Bounds the agent's own time in an episode, apart from waits for the model.
        unscored_on: Exceptions that the policy cannot have caused, which leave the episode
            unscored. Any other that `run` raises after the model's first turn gives 0.

    Returns:
        The id `HarnessScaled-<name>-v0`. The `HeldOut`, `Randomized` and `Unseen` ids are
        registered too.
    """
    from harness_gym.envs.agents.family import AgentTasks
    from harness_gym.envs.functions.family import TaskSet
    from harness_gym.envs.functions.toolbox import Toolbox
    from harness_gym.envs.functions.world import Hooks

    _check_name(name)
    hooks = Hooks(score, setup, teardown, None, (), _exception_classes(unscored_on), "", solution)
    checked = TaskSet.of(name, tasks, Toolbox((), None), hooks)
    register_family(
        name, AgentTasks(**vars(checked), run=run, is_side_call=is_side_call, seconds=seconds)
    )
    return _env_id(name)


def register_text_env(
    name: str,
    env: str | Callable[[], Any],
    *,
    seeds: Iterable[int] = range(100),
    rules: Iterable[str] = (),
    score: Callable[[list[float], Any], Any] | None = None,
    unscored_on: type[Exception] | Iterable[type[Exception]] = (),
) -> str:
    """Puts an env whose actions are text under the harnesses.

    Args:
        name: Goes into the ids.
        env: A Gymnasium id, or a function that makes anything with `reset` and `step`.
        seeds: One task is made of each.
        rules: Sentences to add to the harnesses' system prompts.
        score: `score(rewards, last_info)`, in place of the sum of the rewards.
        unscored_on: As for `register_tasks`.

    Returns:
        The id `HarnessScaled-<name>-v0`.
    """
    from harness_gym.envs.text_envs import TextGames
    from harness_space.errors import UsageError, whole_number

    _check_name(name)
    if not isinstance(env, str) and not callable(env):
        raise UsageError(
            "env must be an id or a function that makes an env: each episode needs one"
        )
    if not isinstance(seeds, Iterable):
        raise UsageError(f"seeds must be a list or a range, such as range(100), not {seeds!r}")
    tasks = {f"seed-{seed}": whole_number("a seed", seed, 0) for seed in seeds}
    outages = _exception_classes(unscored_on)
    register_family(name, TextGames(name, env, tasks, _sentences(rules), score, outages))
    return _env_id(name)


def check_family(
    family: str | Callable[..., Any], tasks: Any = None, *, limit: int = 30, **options: Any
) -> None:
    """Tries a task family with no model, and reports what is wrong with it.

    What is only doubtful, such as full marks for doing nothing, gives a warning.

    Args:
        family: A family's class, `"module:Class"`, or an env id.
        tasks: The family's `tasks` argument.
        limit: How many of its tasks to try.
        **options: Further arguments for the family.

    Raises:
        UsageError: Lists every mistake that was found.
    """
    from harness_gym.envs.core.family import Runtime
    from harness_gym.envs.core.renaming_check import require_own_tools
    from harness_gym.envs.family_check import FamilyCheck, described
    from harness_gym.envs.functions.tools import misfit
    from harness_space.errors import UsageError, whole_number

    build, runtime = _builder(family), Runtime()
    require_own_tools(build)
    if problem := misfit(build, tasks, runtime, **options):
        raise UsageError(f"the env builds a family as Family(tasks, runtime, **options): {problem}")
    built = build(tasks, runtime, **options)
    try:
        check = FamilyCheck(built, whole_number("limit", limit, 1))
    finally:
        close: Any = getattr(built, "close", None)
        if not misfit(close):
            close()
    for line in described(check.advice):
        warn(line, stacklevel=2)
    if check.errors:
        raise UsageError("\n- ".join(["the family has mistakes:", *described(check.errors)]))


def register_installed_families() -> None:
    """Imports none of them, so a package that is broken fails only when its env is made."""
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        if not _NAME.fullmatch(entry.name) or _env_id(entry.name) in gym.registry:
            warn(f"{entry.value} is left out: {entry.name!r} is taken or no name", stacklevel=2)
        elif entry.attr:
            register_family(entry.name, f"{entry.module}:{entry.attr}")
        else:
            register_family(entry.name, _RegisteredOnImport(entry.name, entry.module))


@dataclass(frozen=True)
class _RegisteredOnImport:
    """For an entry point that names a module, which calls `register_tasks` or the like."""

    name: str
    module: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        from harness_space import UsageError

        import_module(self.module)
        build = _builder(_env_id(self.name))
        if isinstance(build, _RegisteredOnImport):
            raise UsageError(f"importing {self.module} registers no family called {self.name}")
        return build(*arguments, **options)


def _builder(family: str | Callable[..., Any]) -> Callable[..., Any]:
    from gymnasium.envs.registration import load_env_creator

    from harness_space.errors import UsageError, suggestion

    if isinstance(family, str) and re.search(r"-v\d+$", family):
        module, _, env_id = family.rpartition(":")
        if module:
            import_module(module)
        if "family" not in getattr(gym.registry.get(env_id), "kwargs", ()):
            raise UsageError(f"no family has the id {env_id}. {suggestion(env_id, gym.registry)}")
        family = gym.registry[env_id].kwargs["family"]
    if isinstance(family, str) and ":" in family:
        return load_env_creator(family)
    if not callable(family):
        raise UsageError(f'family must be a class, "module:Class" or an env id, not {family!r:.80}')
    return family


def _env_id(name: str) -> str:
    return f"HarnessScaled-{name}-v0"


def _prompt_text(prompt: object) -> str:
    from harness_gym.storage.json_files import read_text
    from harness_space import UsageError

    if not isinstance(prompt, str | os.PathLike):
        raise UsageError(f"prompt must be some text or a file's path, not {prompt!r:.80}")
    if (
        isinstance(prompt, str)
        and not _PROMPT_FILE.fullmatch(prompt)
        and not os.path.isfile(prompt)
    ):
        return prompt
    return read_text(Path(prompt).expanduser())


def _sentences(rules: Iterable[str]) -> tuple[str, ...]:
    return (rules,) if isinstance(rules, str) else tuple(rules)


def _exception_classes(given: object) -> tuple[type[Exception], ...]:
    from harness_space import UsageError

    kinds = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise UsageError(f"unscored_on must be exception classes, not {kinds!r}")
    return kinds


def _check_name(name: object) -> None:
    from harness_space import UsageError

    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(
            f"a family's name goes into env ids, so it must be letters, digits, '_', '-' or '.', "
            f"not {name!r}"
        )
