"""One episode with a program in charge: the policy answers it until it ends or meets a limit."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import replace

from harness_gym.blackbox.agent import RELAY_SOCKET, Agent
from harness_gym.envs.agents.relay import Relay
from harness_gym.envs.agents.request_tree import Recorder
from harness_gym.envs.clawgym.world import ClawGymWorld
from harness_gym.envs.core.failures import Failure, is_model_down, score_or_zero
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox.local import LocalSandbox
from harness_gym.rollouts import ContextOverflow, Policy
from harness_gym.rollouts.cancellation import outside_env
from harness_gym.rollouts.loop import first_prompt_overflow
from harness_space import UsageError
from harness_space.text import clip, encodable

# Titles, summaries and requests that overflow are no turns, but must not go on for ever.
_SPARE_REQUESTS = 10


class NotScored(RuntimeError):
    """The fault is not the policy's."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class BlackBoxEpisode:
    """`seconds` bounds the program's own time. Waits for the model do not count."""

    def __init__(self, agent: Agent, world: ClawGymWorld, max_turns: int, seconds: float) -> None:
        self.recorder = Recorder(agent.adapter.native_tools, world.sandbox.limits.action_bytes)
        self._agent, self._world = agent, world
        self._max_turns, self._seconds = max_turns, seconds
        self._overflow: ContextOverflow | None = None

    def play(self, policy: Policy) -> tuple[str, Score]:
        """Why it ended, and the score."""
        sandbox = self._world.sandbox
        assert isinstance(sandbox, LocalSandbox)
        run = self._agent.prepare(sandbox, self._world.task.prompt)
        # The relay closes first, which ends the program, and then its thread is joined.
        with (
            ThreadPoolExecutor(1) as pool,
            closing(Relay(sandbox.layout.real(RELAY_SOCKET))) as relay,
        ):
            program = pool.submit(run)
            program.add_done_callback(lambda _: relay.wake())
            reason = self._answer_requests(relay, policy)
        ended, complaint = program.result(), ""
        if self._overflow and not self.recorder.turns:
            raise first_prompt_overflow("a task", self._agent.name, self._overflow)
        if not reason and self._overflow:
            reason = "context_overflow"
        elif not self.recorder.turns or (not reason and (ended.stopped or ended.exit_code)):
            how = reason or ended.stopped or f"exit code {ended.exit_code}"
            said = clip(f"{relay.last_refusal} {ended.stderr or ended.stdout}".strip(), 1500)
            if not self.recorder.turns:
                raise NotScored(
                    Failure(
                        "world",
                        encodable(
                            f"{self._agent.name} ended before its first turn ({how}): {said}"
                        ),
                    )
                )
            complaint = f"the program ended ({how}): {said}"
            # OpenCode exits with 1 after any error, even one from which it recovered.
            reason = "" if self.recorder.has_answered else "agent_failed"
        final_message = "" if reason else self.recorder.final_message
        ending = Ending(reason or "answer", final_message, self.recorder.steps_for_grader())
        try:
            score = score_or_zero(lambda: self._world.score(ending))
        except UsageError:
            raise
        except Exception as error:
            raise NotScored(Failure.of(error, "checker")) from error
        detail = "; ".join(filter(None, (score.detail, complaint)))
        return ending.reason, replace(score, detail=detail)

    def _answer_requests(self, relay: Relay, policy: Policy) -> str:
        """The limit that was met, or nothing if the program ended by itself."""
        seconds_left = self._seconds
        for _ in range(2 * self._max_turns + _SPARE_REQUESTS):
            started = time.monotonic()
            try:
                with outside_env():
                    exchange = relay.next(seconds_left)
            except TimeoutError:
                return "time_limit"
            seconds_left -= time.monotonic() - started
            if exchange is None:
                return ""
            asked = self.recorder.restored(exchange.observation)
            if self.recorder.turns >= self._max_turns and self.recorder.is_turn(asked):
                break
            try:
                with outside_env():
                    action = policy(deepcopy(asked))
            except UsageError:
                raise
            except ContextOverflow as overflow:
                self._overflow = overflow
                exchange.overflow()
            except Exception as error:
                # After the first turn, the policy's code may be what has made the request.
                with outside_env():
                    if not self.recorder.turns or is_model_down(policy, error):
                        raise NotScored(Failure.of(error, "policy")) from error
                exchange.refuse()
            else:
                self._overflow = None
                exchange.answer(self.recorder.add(asked, action, exchange.size))
        return "context_overflow" if self._overflow else "max_turns"
