"""Makes an env of an agent program, which runs in the sandbox of a ClawGym task."""

import os
import secrets
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import gymnasium as gym

from harness_gym.blackbox.adapter import Adapter
from harness_gym.blackbox.agent import RELAY_SOCKET, Agent
from harness_gym.envs import HarnessEnv
from harness_gym.envs.agents.relay import Relay
from harness_gym.envs.agents.world import AgentWorld, Outcome, require_seconds
from harness_gym.envs.clawgym import ClawGym
from harness_gym.envs.clawgym.world import ClawGymWorld
from harness_gym.envs.core.family import Ending, Family, Runtime, Score
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.envs.sandbox.local import LocalSandbox
from harness_gym.registration import register_family
from harness_gym.rollouts import EpisodeRecord, Policy, run_episode
from harness_gym.rollouts.worker import OutsidePlay
from harness_space import Briefing, UsageError
from harness_space.dialogue import Observation
from harness_space.parsing.call_blocks import read_blocks
from harness_space.parsing.reply import text_of
from harness_space.steps import Step
from harness_space.text import clip

# Node and Bun start threads for each core, and set aside far more memory than they use.
_LIMITS = Limits(memory_bytes=8 * 2**30, processes=1024)
_NEEDS_BUBBLEWRAP = (
    "agent programs need the bubblewrap sandbox, since only its jails have a loopback of their own "
    "through which to reach the relay"
)


def register_program(
    agent: Agent | Adapter | str | os.PathLike[str], *, seconds: float = 900
) -> str:
    """Makes envs of an installed agent program, which take ClawGym's tasks and arguments.

    Args:
        agent: An `Agent`, or the adapter to make one from. Its version is checked at once.
        seconds: Bounds the program's own time in an episode, apart from waits for the model.

    Returns:
        The id `HarnessScaled-<the adapter's name>-v0`. The `HeldOut`, `Randomized` and `Unseen`
        ids are registered too.
    """
    program = Program(agent if isinstance(agent, Agent) else Agent(agent), seconds)
    name = program.agent.adapter.name
    register_family(name, program)
    return f"HarnessScaled-{name}-v0"


@dataclass(frozen=True, eq=False)
class Program:
    """Stands where a family's class does: the env calls it to get the family."""

    agent: Agent
    seconds: float
    has_agent = True

    def __post_init__(self) -> None:
        require_seconds(self.seconds)
        runtime = Runtime("bubblewrap", limits=_LIMITS)
        try:
            sandboxes = Sandboxes(runtime, shared=self.agent.install.readable)
        except UsageError as error:
            cause = str(error).partition(". Install bubblewrap")[0]
            raise UsageError(f"{_NEEDS_BUBBLEWRAP}, and {cause}") from None
        with closing(sandboxes), closing(sandboxes.open()) as sandbox:
            self.agent.check(sandbox)

    @property
    def settings(self) -> dict[str, Any]:
        agent = self.agent
        return {
            "seconds": float(self.seconds),
            "context_tokens": agent.context_tokens,
            "adapter": agent.adapter.digest,
        }

    @property
    def parts(self) -> dict[str, object]:
        """What a rerun compares."""
        return {"program": (self.agent.name, *self.settings.values())}

    def __call__(
        self, tasks: Any, runtime: Runtime, shared: Iterable[str] = (), **options: Any
    ) -> "ProgramFamily":
        if runtime.sandbox not in ("auto", "bubblewrap"):
            raise UsageError(_NEEDS_BUBBLEWRAP)
        limits = runtime.limits
        for name in ("memory_bytes", "processes"):
            if getattr(limits, name) == getattr(Limits, name):
                limits = replace(limits, **{name: getattr(_LIMITS, name)})
        runtime = replace(runtime, sandbox="bubblewrap", limits=limits)
        readable = [*shared, *self.agent.install.readable]
        return ProgramFamily(ClawGym(tasks, runtime, shared=readable, **options), self)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class ProgramFamily(Family):
    has_agent = True

    def __init__(self, tasks: ClawGym, program: Program) -> None:
        self._tasks, self._program = tasks, program
        self.source, self.task_ids, self.left_out = tasks.source, tasks.task_ids, tasks.left_out

    def open(self, task_id: str, seed: int) -> "ProgramWorld":
        return ProgramWorld(self._tasks.open(task_id, seed), self._program)

    def task_content(self, task_id: str) -> bytes:
        return self._tasks.task_content(task_id)

    def close(self) -> None:
        self._tasks.close()

    @property
    def unwrapped(self) -> ClawGym:
        return self._tasks


class ProgramWorld(AgentWorld):
    """The workspace is graded as it stands however the program ends, as in our own harnesses."""

    runs_policy_code = True

    def __init__(self, world: ClawGymWorld, program: Program) -> None:
        self._world, self._adapter = world, program.agent.adapter
        self.briefing, self.seconds = Briefing(world.task.prompt, ()), program.seconds
        sandbox, key = cast(LocalSandbox, world.sandbox), f"sk-episode-{secrets.token_hex(16)}"
        with ExitStack() as cleanup:
            cleanup.callback(world.close)
            run = program.agent.prepare(sandbox, world.task.prompt, key)
            # The relay closes first, which ends the program, and then its thread is joined.
            self._running = cleanup.enter_context(ExitStack())
            pool = self._running.enter_context(ThreadPoolExecutor(1))
            # Only this jail can reach the socket, so the program need not send its key.
            self.relay = Relay("", sandbox.layout.real(RELAY_SOCKET))
            self._running.callback(self.relay.close)
            self._completed = pool.submit(run)
            self._completed.add_done_callback(lambda _: self.relay.wake())
            self._cleanup = cleanup.pop_all()

    def is_side_call(self, request: Observation) -> bool:
        """Such as for a title or a summary."""
        asks_for_action = request["tools"] or "response_format" in request
        return self._adapter.native_tools and not asks_for_action

    def outcome(self, last_turn: Step | None) -> Outcome:
        ended, said = self._completed.result(), last_turn.message if last_turn else {}
        answer = read_blocks(text_of(said))[0]
        if last_turn and not (ended.stopped or ended.exit_code):
            return Outcome(answer)
        how = ended.stopped or f"exit code {ended.exit_code}"
        complaint = f"the program ended ({how}): {clip(ended.stderr or ended.stdout, 1500)}"
        # OpenCode exits with 1 after any error, even one from which it recovered.
        has_answered = self._adapter.native_tools and not said.get("tool_calls")
        return Outcome(answer if has_answered else None, complaint)

    def score(self, ending: Ending) -> Score:
        self._running.close()
        return self._world.score(ending)

    def close(self) -> None:
        self._cleanup.close()


def env_arguments(agents: Sequence[Agent]) -> dict[str, Any]:
    """What a ClawGym env needs for `play_each` to work in it."""
    readable = sorted({path for agent in agents for path in agent.install.readable})
    return {"sandbox": "bubblewrap", "shared": readable, "limits": _LIMITS}


def play_each(programs: Sequence[Program]) -> OutsidePlay:
    """To compare programs in one run: a job names one, unvaried, in place of a harness."""
    by_name = {program.agent.name: program for program in programs}
    if len(by_name) < len(programs):
        raise UsageError("give each agent only once")

    def play(env: gym.Env[Any, Any], policy: Policy, harness: str, **pins: Any) -> EpisodeRecord:
        core = cast(HarnessEnv, env.unwrapped)
        tasks = core.family
        core.family = ProgramFamily(cast(ClawGym, tasks), by_name[harness])
        try:
            record = run_episode(env, policy, harness=core.space.base.name, **pins)
        finally:
            core.family = tasks
        return replace(record, harness=harness)

    return OutsidePlay(play, {name: program.settings for name, program in by_name.items()})
