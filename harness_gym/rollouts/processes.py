"""Shares a run's jobs with helper processes, since one Python process can use only one core."""

import logging
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import gymnasium as gym

from harness_gym.envs import Limits
from harness_gym.rollouts.jobs import Job
from harness_gym.rollouts.loop import run_episode
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.threads import JobThreads
from harness_gym.rollouts.worker import WorkerPool, WorkerSetup
from harness_space import UsageError

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1.0
_BUSY_SHARE = 0.6
_SECONDS_TO_CLOSE = 15
_PLAIN = (str, int, float, type(None), list, tuple, dict, os.PathLike, Limits)
# The path comes first, since it may be all that lets the helper find this package.
_START = (
    "import sys; from multiprocessing.connection import Connection;"
    "link = Connection(int(sys.argv[1])); sys.path[:] = link.recv();"
    f"from {__name__} import help_with_run; help_with_run(link)"
)


class HelperLost(Exception):
    pass


def is_safe_to_copy(setup: WorkerSetup) -> bool:
    """A user's own code may count or collect in this process, so it is never moved unasked."""
    spec = gym.registry.get(setup.env) if isinstance(setup.env, str) else None
    arguments = {**(spec.kwargs if spec else {}), **setup.env_kwargs}
    return (
        spec is not None
        and all(_is_ours(each) for each in (spec.entry_point, arguments.get("family")))
        and all(isinstance(value, _PLAIN) for value in arguments.values())
        and not spec.additional_wrappers
        and setup.play is run_episode
        and vars(type(setup.policy)).get("_is_safe_to_copy", False)
    )


def _is_ours(name: object) -> bool:
    return isinstance(name, str) and name.startswith("harness_gym.")


class Processes:
    """Each job goes to whichever process has the fewest, this one included.

    With `at_once`, all the helpers start now. Otherwise one is added whenever this process has been
    short of CPU for a second, so a run that mostly waits for its model never pays for any.
    """

    def __init__(self, setup: WorkerSetup, most: int, at_once: bool) -> None:
        try:
            self._worker_setup = cloudpickle.dumps(setup.portable())
        except Exception as error:
            raise UsageError(
                f"in several processes, the env, policy and play must be picklable: {error}"
            ) from None
        self._here, self._most = WorkerPool.of(setup), most
        self._running: dict[WorkerPool | _Helper, int] = {self._here: 0}
        self._helpers: list[_Helper] = []
        self._lock = threading.Lock()
        self._looked = time.monotonic(), time.process_time()
        self._is_closed = False
        if at_once:
            self._helpers = [_Helper(self._worker_setup) for _ in range(most - 1)]
            for helper in self._helpers:
                helper.has_started.wait()
                if helper.problem:
                    self.close()
                    raise UsageError(f"a helper process cannot play episodes: {helper.problem}")

    def play(self, job: Job) -> EpisodeRecord:
        with self._lock:
            self._grow_if_busy()
            ready: list[WorkerPool | _Helper] = [self._here]
            ready += [helper for helper in self._helpers if helper.is_ready]
            place = min(ready, key=lambda each: self._running.setdefault(each, 0))
            self._running[place] += 1
        try:
            return place.play(job)
        except HelperLost:
            return self._here.play(job)
        finally:
            with self._lock:
                self._running[place] -= 1

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for helper in self._helpers:
            helper.stop()
        self._here.close()
        for helper in self._helpers:
            helper.wait()

    def _grow_if_busy(self) -> None:
        (wall, cpu), now = self._looked, time.monotonic()
        if now - wall < _SECONDS_BETWEEN_LOOKS:
            return
        self._looked = now, time.process_time()
        is_busy = self._looked[1] - cpu > _BUSY_SHARE * (now - wall)
        has_room = len(self._helpers) + 1 < self._most and not self._is_closed
        if is_busy and has_room and all(helper.is_ready for helper in self._helpers):
            _log.info("short of CPU, so helper process %d starts", len(self._helpers) + 1)
            self._helpers.append(_Helper(self._worker_setup))


class _Helper:
    def __init__(self, setup: bytes) -> None:
        self.is_ready, self.problem, self.has_started = False, "", threading.Event()
        self._link, theirs = Pipe()
        # A session of its own keeps Ctrl-C for this process, which then stops the helper in order.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._lock, self._numbers = threading.Lock(), count()
        self._waiting: dict[str, Future[EpisodeRecord]] = {}
        threading.Thread(target=self._listen, args=(setup,), daemon=True).start()

    def play(self, job: Job) -> EpisodeRecord:
        result: Future[EpisodeRecord] = Future()
        with self._lock:
            if not self.is_ready:
                raise HelperLost
            self._waiting[number := str(next(self._numbers))] = result
            with suppress(OSError):
                self._link.send((number, job))
        return result.result()

    def stop(self) -> None:
        with self._lock, suppress(OSError):
            if self.has_started.is_set():
                self._link.send(None)
            else:
                self._process.kill()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_CLOSE)
        self._process.kill()
        self._process.wait()

    def _listen(self, setup: bytes) -> None:
        try:
            self._link.send(sys.path)
            self._link.send_bytes(setup)
            self.problem = self._link.recv()
            self.is_ready = not self.problem
            self.has_started.set()
            while True:
                self._settle(*self._link.recv())
        except Exception as error:
            self.problem = self.problem or f"it has ended ({type(error).__name__})"
            _log.debug("a helper process takes no more jobs: %s", self.problem)
        with self._lock:
            self.is_ready = False
            self._link.close()
        self.has_started.set()
        for result in self._waiting.values():
            result.set_exception(HelperLost())

    def _settle(self, number: str, outcome: Any) -> None:
        result = self._waiting.pop(number)
        if isinstance(outcome, Exception):
            result.set_exception(outcome)
        else:
            result.set_result(outcome)


def help_with_run(link: Connection) -> None:
    """A helper's whole life. It ends when it is told to, or when the run's process is gone."""
    try:
        workers = WorkerPool.of(cloudpickle.loads(link.recv_bytes()))
    except Exception as error:
        link.send(f"{type(error).__name__}: {error}")
        return
    sending = threading.Lock()

    def play(job: Job) -> Any:
        try:
            return workers.play(job)
        except UsageError as error:
            return UsageError(str(error))
        except Exception:
            # The run's own process plays the job, and raises whatever it must.
            return HelperLost()

    def send(number: str, job: Job, outcome: Any) -> Any:
        try:
            data = cloudpickle.dumps((number, outcome))
        except Exception:
            data = cloudpickle.dumps((number, HelperLost()))
        with sending:
            link.send_bytes(data)

    threads = JobThreads(play, send)
    with suppress(EOFError, OSError):
        link.send("")
        while (item := link.recv()) is not None:
            threads.forget_finished()
            threads.start(*item)
    threads.close()
    workers.close()
