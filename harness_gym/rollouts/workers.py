"""The threads that play a run's jobs, each with a player of its own."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from harness_gym.rollouts.jobs import Job
from harness_gym.rollouts.player import JobPlayer, stop_all
from harness_gym.rollouts.record import EpisodeRecord


class Workers:
    """`keep` runs in the worker's thread, so a record is saved however slowly results are taken."""

    def __init__(
        self,
        new_player: Callable[[], JobPlayer],
        keep: Callable[[str, Job, EpisodeRecord], EpisodeRecord],
    ) -> None:
        self.busy = 0
        self._new_player, self._keep = new_player, keep
        self._players: list[JobPlayer] = []
        self._jobs: SimpleQueue[tuple[str, Job] | None] = SimpleQueue()
        self._results: SimpleQueue[EpisodeRecord | BaseException] = SimpleQueue()
        self._is_closed = False

    def start(self, job_id: str, job: Job) -> None:
        self.busy += 1
        if self.busy > len(self._players):
            self._players.append(player := self._new_player())
            # A daemon, since one that waits on a silent server must not keep the process alive.
            threading.Thread(target=self._work, args=(player,), daemon=True).start()
        self._jobs.put((job_id, job))

    def next_record(self) -> EpisodeRecord:
        result = self._results.get()
        self.busy -= 1
        if isinstance(result, BaseException):
            raise result
        return result

    def close(self) -> None:
        self._is_closed = True
        for _ in self._players:
            self._jobs.put(None)
        stop_all(self._players)

    def _work(self, player: JobPlayer) -> None:
        while (item := self._jobs.get()) is not None:
            try:
                record = player.play(item[1])
                # Whatever stopped the run may have spoilt an episode that ends after it.
                if not self._is_closed:
                    self._results.put(self._keep(*item, record))
                del record
            except BaseException as error:
                self._results.put(error)
