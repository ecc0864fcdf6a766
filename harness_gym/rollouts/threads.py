"""The threads that play a run's jobs, or ask its judge."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

JobT = TypeVar("JobT")
RecordT = TypeVar("RecordT")


class JobThreads(Generic[JobT, RecordT]):
    """`keep` runs in the job's thread, so a record is saved however slowly results are taken."""

    def __init__(
        self,
        play: Callable[[JobT], RecordT],
        keep: Callable[[str, JobT, RecordT], RecordT],
    ) -> None:
        self.busy = self._threads = 0
        self._play, self._keep = play, keep
        self._jobs: SimpleQueue[tuple[str, JobT] | None] = SimpleQueue()
        self._results: SimpleQueue[RecordT | BaseException] = SimpleQueue()
        self._is_closed = False

    def start(self, job_id: str, job: JobT) -> None:
        self.busy += 1
        if self.busy > self._threads:
            self._threads += 1
            # A daemon, since one that waits on a silent server must not keep the process alive.
            threading.Thread(target=self._work, daemon=True).start()
        self._jobs.put((job_id, job))

    def next_record(self) -> RecordT:
        result = self._results.get()
        self.busy -= 1
        if isinstance(result, BaseException):
            raise result
        return result

    def forget_finished(self) -> None:
        """For a caller to whom `keep` has given all that it needs."""
        while not self._results.empty():
            self._results.get()
            self.busy -= 1

    def close(self) -> None:
        self._is_closed = True
        for _ in range(self._threads):
            self._jobs.put(None)

    def _work(self) -> None:
        while (item := self._jobs.get()) is not None:
            try:
                record = self._play(item[1])
                # Whatever stopped the run may have spoilt an episode that ends after it.
                if not self._is_closed:
                    self._results.put(self._keep(*item, record))
                del record
            except BaseException as error:
                self._results.put(error)
