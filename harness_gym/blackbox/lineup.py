"""The agents of one run, in the form that the collector and `evaluate` take."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import gymnasium as gym

from harness_gym.blackbox.agent import Agent
from harness_gym.blackbox.episode import BlackBoxEpisode, NotScored
from harness_gym.envs.clawgym import ClawGym
from harness_gym.envs.core.failures import Failure
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.rollouts import EpisodeRecord, Policy
from harness_gym.rollouts.worker import OutsidePlay
from harness_space.errors import UsageError, suggestion, whole_number
from harness_space.text import encodable

# Node and Bun start threads for each core, and set aside far more memory than they use.
LIMITS = Limits(memory_bytes=8 * 2**30, processes=1024)

_NEEDS_BUBBLEWRAP = (
    "black boxes need the bubblewrap sandbox, since only its jails have a loopback of their own "
    "through which to reach the relay"
)


class Lineup:
    """Agent programs that take the place of harnesses in an evaluation.

    Args:
        agents: The programs. Each one's version is checked at once.
        max_turns: The most turns in an episode.
        seconds: Bounds a program's own time in an episode.
    """

    def __init__(
        self,
        agents: Iterable[Agent | str | os.PathLike[str]],
        *,
        max_turns: int = 50,
        seconds: float = 900,
    ) -> None:
        given = [agents] if isinstance(agents, str | os.PathLike | Agent) else list(agents)
        made = [each if isinstance(each, Agent) else Agent(each) for each in given]
        self._agents = {agent.name: agent for agent in made}
        if not made or len(self._agents) < len(made):
            raise UsageError("give at least one agent, and each only once")
        if not 0 < seconds < math.inf:
            raise UsageError(f"seconds must be a positive number, not {seconds!r}")
        self._max_turns, self._seconds = whole_number("max_turns", max_turns, 1), seconds
        self._readable = sorted({path for agent in made for path in agent.install.readable})
        try:
            sandboxes = Sandboxes(Runtime("bubblewrap", limits=LIMITS), shared=self._readable)
        except UsageError as error:
            cause = str(error).partition(". Install bubblewrap")[0]
            raise UsageError(f"{_NEEDS_BUBBLEWRAP}, and {cause}") from None
        with closing(sandboxes):
            for agent in made:
                with closing(sandboxes.open()) as sandbox:
                    agent.check(sandbox)

    @property
    def names(self) -> list[str]:
        """What jobs give as their harness."""
        return list(self._agents)

    @property
    def play(self) -> OutsidePlay:
        """Takes the place of `run_episode`. It uses the env's tasks, sandbox and grader."""
        settings = {
            name: {
                "seconds": float(self._seconds),
                "context_tokens": agent.context_tokens,
                "adapter": agent.adapter.digest,
            }
            for name, agent in self._agents.items()
        }
        return OutsidePlay(self._play, settings)

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """What a ClawGym env needs for `play` to work in it."""
        return {
            "sandbox": "bubblewrap",
            "shared": self._readable,
            "limits": LIMITS,
            "max_turns": self._max_turns,
        }

    def _play(
        self, env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int = 0
    ) -> EpisodeRecord:
        core = env.unwrapped
        family = self._family_of(core)
        for name, known in ((harness, self.names), (task, family.task_ids)):
            if name not in known:
                raise UsageError(f"there is no agent or task {name!r}. {suggestion(name, known)}")
        env_id = core.spec.id if core.spec else ""
        record = EpisodeRecord(env_id, family.source, task, harness, seed, None, None, "error")
        episode = None
        try:
            with closing(family.open(task, seed)) as world:
                agent = self._agents[harness]
                episode = BlackBoxEpisode(agent, world, self._max_turns, self._seconds)
                record.end_reason, score = episode.play(policy)
                record.score = record.reward = score.value
                record.detail, record.traceback = encodable(score.detail), score.traceback
        except UsageError:
            raise
        except Exception as error:
            if record.score is None:
                record.fail(
                    error.failure if isinstance(error, NotScored) else Failure.of(error, "world")
                )
        if episode is not None:
            kept = episode.recorder
            record.steps, record.tools, record.turns = kept.steps, kept.tools, kept.turns
        return record

    def _family_of(self, env: object) -> ClawGym:
        family = getattr(env, "family", None)
        if not isinstance(family, ClawGym):
            raise UsageError("black boxes work on files, so they need one of the ClawGym envs")
        if family.sandboxes.backend.name != "bubblewrap":
            raise UsageError(_NEEDS_BUBBLEWRAP)
        return family
