"""The one Gymnasium env for chat."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from copy import copy
from functools import cached_property, partial
from typing import Any, Literal, Self
from warnings import warn

import gymnasium as gym

from harness_gym.envs.core.arguments import (
    build_family,
    check_task,
    checked_render_mode,
    require_flag,
)
from harness_gym.envs.core.chat_spaces import PromptSpace, ReplySpace, register_shared_prompts
from harness_gym.envs.core.episode import LiveEpisode
from harness_gym.envs.core.failures import Failure
from harness_gym.envs.core.fingerprint import misfit, row_hash
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.core.renaming_check import RenamingWatch
from harness_gym.envs.core.task_sampler import TaskSampler
from harness_gym.envs.core.transcript import format_messages, format_tools
from harness_space import Assigner, Space, UsageError, harness_set, load_space
from harness_space.calls import Message
from harness_space.dialogue import DialogueOptions, Observation, Summarizer, warm_up
from harness_space.errors import whole_number
from harness_space.in_flight import require_in_flight

Info = dict[str, Any]
StepResult = tuple[Observation, float, bool, bool, Info]

register_shared_prompts()


class HarnessEnv(gym.Env[Observation, Any]):
    """A family's tasks, each under harnesses composed from a space.

    ## Action space
    An assistant message (a dict or the OpenAI SDK's object), or raw text with `<tool_call>` blocks.
    A completion's whole choice also says whether the token limit cut it off. Calls run in order.
    In the `act` phase, a whole message that has an answer and tries no call ends the episode.

    ## Observation space
    `{"messages": [...], "tools": [...]}`: the whole prompt, as a copy that is yours to change.
    Where the loop is an agent's own, it is that agent's request, which may also have `tool_choice`,
    `response_format`, `parallel_tool_calls` and `stop`.

    ## Starting state
    `reset(options={"task": ..., "harness": ...})` pins either or both. Otherwise the env walks the
    tasks, each under its `k` harnesses in turn. A seed restarts the walk and sets its order.
    In a space with draws it also sets the wording, and a task's `k` episodes share one.
    `options` may also be a whole row of a schedule, which pins the seed too.

    ## Rewards
    0 until the end, then the task's score.

    ## Episode end
    `terminated` means scored: an answer, the world's own end, the turn limit or `finish`.
    `truncated` means unscored: there was an outage, and `info["error"]` says which.

    ## Info
    `task`, `source`, `harness`, `turn` (acting turns so far), `phase` (what the next message is
    for), `segment` (goes up when the prompt stops extending the last), `end_reason` and `error`.

    ## Arguments
    See `docs/environment.md`. `only` limits the env to a list of tasks, or with "all" brings back
    those that are left out by default. Other arguments that the signature does not name go to the
    family.

    ## Version history
    v0: the first.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012
    _remake: Callable[[], Self]

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        env = super().__new__(cls)
        env._remake = partial(cls, *arguments, **named)
        return env

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled or copied env is a new one, with the same arguments."""
        if self._episode is not None and not self._episode.end_reason:
            raise UsageError(
                "an env cannot be copied or pickled during an episode. To branch one, reset "
                "another env with the same task, harness and seed, and repeat the actions."
            )
        return self._remake, (), {"spec": self.spec}

    def __init__(
        self,
        family: str | Callable[..., object],
        *,
        tasks: str | os.PathLike[str] | None = None,
        harnesses: str | Iterable[str] = "train",
        k: int | Literal["all"] | None = None,
        pairing: str = "nearest",
        even_anchors: bool = False,
        space: str | os.PathLike[str] | Space = "paper",
        assignment_seed: int = 0,
        max_turns: int = 50,
        fresh_names: bool = False,
        summarizer: Summarizer | None = None,
        sandbox: str = "auto",
        python: str | os.PathLike[str] | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        **family_options: Any,
    ) -> None:
        if summarizer is not None and not callable(summarizer):
            raise UsageError("summarizer must be a callable from an observation to a summary")
        require_flag("even_anchors", even_anchors)
        self.render_mode = checked_render_mode(render_mode)
        self.observation_space = PromptSpace()
        self.action_space = ReplySpace()
        self.space = load_space(space)
        self.harnesses = harness_set(harnesses, self.space)
        if k is None:
            k = 2 if pairing == "repeat" else min(2, len(self.harnesses))
        k = len(self.harnesses) if k == "all" else k
        self.assigner = Assigner(self.harnesses, k, assignment_seed, pairing)
        self.limits = Limits.of(limits)
        self._options = DialogueOptions(
            whole_number("max_turns", max_turns, 1),
            self.limits.action_bytes,
            self.limits.output_chars,
            require_flag("fresh_names", fresh_names),
            summarizer,
            self.limits.command_seconds,
            self.limits.step_seconds,
        )
        self.family, self._task_ids = build_family(
            family, tasks, sandbox, python, self.limits, family_options
        )
        if self.varies_in_flight:
            with ExitStack() as cleanup:
                cleanup.callback(self.family.close)
                require_in_flight(self.space)
                cleanup.pop_all()
        played = dict.fromkeys(self._task_ids)
        unsound = self.family.left_out if family_options.get("only") is None else {}
        self.left_out: dict[str, str] = dict(unsound)
        """The tasks that are left out by default, each with its reason."""
        # Records and schedules name their tasks, so one that is left out can still be pinned.
        self._known_tasks = (played | self.left_out).keys()
        if even_anchors:
            self.assigner = Assigner(self.harnesses, k, assignment_seed, pairing, played.keys())
        warm_up(self.harnesses[0])
        self._renaming = RenamingWatch()
        self._sampler: TaskSampler | None = None
        self._episode: LiveEpisode | None = None

    @property
    def task_ids(self) -> list[str]:
        """The ids of the tasks that this env plays."""
        return list(self._task_ids)

    @property
    def varies_in_flight(self) -> bool:
        """Whether the loop is an agent's own, so that the observations are its requests."""
        return self.family.has_agent

    @cached_property
    def row_hash(self) -> str:
        """What a schedule's rows carry to name this task set and this space."""
        return row_hash(self.family, self.space)

    @property
    def episode(self) -> LiveEpisode:
        """The current episode, or the one that has just ended."""
        if self._episode is None:
            raise gym.error.ResetNeeded("there is no episode; call reset() first")
        return self._episode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Starts an episode.

        Args:
            seed: Restarts the walk through the tasks, and seeds the episode.
            options: May pin `task` and `harness`, or be a whole row of a schedule.

        Returns:
            The first prompt, and `info`.
        """
        options = options or {}
        if "hash" in options:
            self.check_row(options)
            seed = options["seed"]
        else:
            self._check_pins(options)
        task, name = options.get("task"), options.get("harness")
        task = None if task is None else str(task)
        if task in self.left_out:
            warn(f"{task} is left out by default: {self.left_out[task]}", stacklevel=2)
        harness = None if name is None else self.space.harness(name)
        seed = None if seed is None else whole_number("seed", seed, 0)
        super().reset(seed=seed)
        episode_seed = int(self.np_random.integers(2**31)) if seed is None else seed
        if seed is not None or self._sampler is None:
            self._sampler = TaskSampler(self._task_ids, self.assigner, episode_seed)
        task, harness, episode_seed = self._sampler.next(task, harness, episode_seed)
        harness = harness.drawn(episode_seed)
        self._drop_episode()
        kind = LiveEpisode
        if self.varies_in_flight:
            # Only now, since the protocols take a while to import.
            from harness_gym.envs.agents.episode import AgentEpisode

            kind = AgentEpisode
        self._episode = kind(self.family, task, harness, episode_seed, self._options)
        self._renaming.look_at(self._episode)
        info = self._info(self._episode, self._world_info(self._episode))
        return self._episode.dialogue.observation(), info

    def step(self, action: Any) -> StepResult:
        """Takes the policy's next message, and runs its calls.

        Args:
            action: An assistant message, a completion's whole choice, or raw text.

        Returns:
            The next prompt, the reward, `terminated`, `truncated` and `info`.
        """
        episode = self._running()
        episode.step(action)
        return self._result(episode)

    def finish(self, reason: str = "finished") -> StepResult:
        """Ends and scores the episode now, for a caller that has run out of tokens.

        Args:
            reason: Becomes `info["end_reason"]`.

        Returns:
            What `step` returns.
        """
        if not isinstance(reason, str) or not reason:
            raise UsageError(f"the reason must be some text, such as 'length', not {reason!r}")
        episode = self._running()
        episode.finish(reason)
        return self._result(episode)

    def abandon(self, error: str) -> StepResult:
        """Ends the episode unscored, for a caller whose own side has failed.

        Args:
            error: What went wrong, for `info["error"]`.

        Returns:
            What `step` returns.
        """
        episode = self._running()
        episode.fail(Failure("policy", error or "abandoned"))
        return self._result(episode)

    def action_for(self, tool: str, /, **arguments: Any) -> Message:
        """Writes a call in the current harness's names, so that one script plays under all of them.

        Args:
            tool: The family's own name for the tool.
            **arguments: Its arguments, by the family's own names.

        Returns:
            An assistant message to give to `step`.
        """
        if self.episode.error:
            # There may be no tools to name, and the next step truncates whatever it is given.
            return {"role": "assistant", "content": ""}
        return self.episode.dialogue.action_for(tool, arguments)

    def check_row(self, row: Mapping[str, Any]) -> None:
        """Refuses a schedule's row that was made for other tasks or for another space."""
        for key in ("hash", "task", "harness", "seed"):
            if row.get(key) is None:
                raise UsageError(f"the schedule row has no {key!r}; pass the whole row")
        if row["hash"] != self.row_hash:
            raise misfit(row, self.row_hash, self.family, self.space)
        check_task(row["task"], self._known_tasks, self.family.source)
        self.space.harness(row["harness"])
        whole_number("the row's seed", row["seed"], 0)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        prompt = self.episode.dialogue.observation()
        return f"{format_tools(prompt['tools'])}\n\n{format_messages(prompt['messages'])}\n"

    def close(self) -> None:
        try:
            self._drop_episode()
        finally:
            self.family.close()

    def _check_pins(self, options: Mapping[str, Any]) -> None:
        for key in options:
            if key not in ("task", "harness"):
                raise UsageError(
                    f"reset has no option {key!r}; it takes 'task' and 'harness', "
                    "or a whole schedule row with its 'hash'"
                )
        if options.get("task") is not None:
            check_task(options["task"], self._known_tasks, self.family.source)

    def _running(self) -> LiveEpisode:
        if (episode := self.episode).end_reason:
            raise gym.error.ResetNeeded("the episode has ended; call reset() to start another")
        return episode

    def _drop_episode(self) -> None:
        episode, self._episode = self._episode, None
        if episode is not None:
            episode.close()

    def _result(self, episode: LiveEpisode) -> StepResult:
        given = self._world_info(episode)
        if episode.end_reason:
            self._renaming.look_at(episode)
        scored, failed = episode.score is not None, episode.failure is not None
        info = self._info(episode, given)
        return episode.dialogue.observation(), episode.reward, scored, failed, info

    def _world_info(self, episode: LiveEpisode) -> Info:
        return episode.world_info() if self.family.info_defaults else {}

    def _info(self, episode: LiveEpisode, given: Info) -> Info:
        dialogue = episode.dialogue
        info = {
            "task": episode.task,
            "source": self.family.source,
            "harness": episode.harness.name,
            "turn": dialogue.turn,
            "phase": dialogue.phase,
            "segment": dialogue.history.segment,
            "end_reason": episode.end_reason,
            "error": episode.error,
        }
        for key, default in self.family.info_defaults.items():
            value = given.get(key, default)
            info[key] = value if type(value) is str else copy(value)
        return info
