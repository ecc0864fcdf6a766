"""What a run has spent, and the cap at which it stops."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.usage import Prices, Usage, usage_of
from harness_space.errors import UsageError, whole_number


class Spending:
    """Counts the policy's tokens, those of resumed episodes included, and holds them to a cap.

    Runs that share one `Spending` share its cap. `tokens` is the count so far, and `is_capped` says
    that the cap has stopped the run. The methods are for the runs themselves.

    Args:
        token_cap: The most tokens, read and written together.
        prices: Dollars for a million tokens read, and for a million written.
    """

    def __init__(self, token_cap: int | None = None, prices: Prices | None = None) -> None:
        self.token_cap = None if token_cap is None else whole_number("token_cap", token_cap, 1)
        self.prices = None if prices is None else _checked(prices)
        self.usage, self._charged = Usage(), 0
        self._held_back = 0.0
        self._is_counting = self._is_a_bound = False
        self.advice: list[str] = []
        self._started_at: float | None
        self._begin(None)

    @property
    def tokens(self) -> int:
        return self.usage.total

    @contextmanager
    def counting(self, planned: int | None, is_a_bound: bool = False) -> Iterator[None]:
        """Around a run. The runs and batches inside it count towards its episodes."""
        if self._is_counting:
            yield
            return
        self._begin(planned)
        self._is_counting, self._is_a_bound = True, is_a_bound
        try:
            yield
        finally:
            self._is_counting = False

    def start(self, aloud: bool) -> None:
        """Before each episode. The first starts the clock, and says how many there will be."""
        if self._started_at is None:
            self._started_at = time.monotonic()
            if aloud and self.planned is not None:
                print(self._announcement(self.planned - self.episodes), file=sys.stderr, flush=True)

    def _announcement(self, to_play: int) -> str:
        words = f"Episodes to play: {'up to ' * self._is_a_bound}{to_play:,}"
        if self.episodes:
            words += f", after {self.episodes:,} from before"
        words += f". Cap: {self.token_cap:,} tokens." if self.token_cap else "."
        return " ".join([words, *self.advice])

    def add(self, record: EpisodeRecord, is_resumed: bool = False) -> None:
        self.charge(usage_of(record), is_resumed)

    def charge(self, usage: Usage, is_resumed: bool = False) -> None:
        """For one episode."""
        self.episodes += 1
        self._played += not is_resumed
        self.usage += usage
        self._charged += bool(usage.total)

    def has_room_for(self, episodes: int) -> bool:
        """By the mean of those so far. Until one has finished, there is no telling."""
        if self.token_cap is None:
            return True
        if not self._charged:
            return False
        expected = self.tokens + episodes * self.tokens / self._charged
        return expected <= self.token_cap - self._held_back

    @contextmanager
    def holding_back(self, share: float) -> Iterator[None]:
        """Keeps a share of what is left under the cap for the run that comes next."""
        self._held_back = share * max(0, (self.token_cap or 0) - self.tokens)
        try:
            yield
        finally:
            self._held_back = 0.0

    def stops_before(self, episodes: int) -> bool:
        """For when nothing is running. The first episodes must run, to show what one costs."""
        self.is_capped |= bool(self._charged) and not self.has_room_for(episodes)
        return self.is_capped

    def seconds_left(self) -> float | None:
        """At the pace of the episodes that were really played."""
        if self.planned is None or self._started_at is None or not self._played:
            return None
        pace = (time.monotonic() - self._started_at) / self._played
        left: float = self.planned - self.episodes
        if self.token_cap is not None and self.tokens:
            left = min(left, (self.token_cap / self.tokens - 1) * self._charged)
        return max(0, left) * pace

    def notes(self) -> list[str]:
        """For a report. There are none unless the cap has stopped the run."""
        if not self.is_capped:
            return []
        of_all = f" of {self.planned:,}" if self.planned else ""
        return [
            f"The cap of {self.token_cap:,} tokens stopped the run after {self.episodes:,}{of_all} "
            f"episodes and {self.tokens:,} tokens. Raise it, and run again to go on."
        ]

    def _begin(self, planned: int | None) -> None:
        self.planned = planned
        self.episodes = self._played = 0
        self.is_capped = False
        self._started_at = None


def _checked(prices: Prices) -> Prices:
    match prices:
        case (int() | float() as read, int() | float() as written):
            if 0 <= read < math.inf and 0 <= written < math.inf:
                return float(read), float(written)
    raise UsageError(
        f"prices are two numbers, the dollars for a million tokens read and written, not {prices!r}"
    )
