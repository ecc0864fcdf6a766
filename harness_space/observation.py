"""Wraps a tool's output as the harness shows it."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from harness_space.hashing import stable_hash
from harness_space.templates import render

if TYPE_CHECKING:
    from harness_space.config.settings import ObservationSettings

_BARE = "{{ output }}"
_NAMESPACES = ("agents-prod", "agents-staging", "batch-jobs", "workloads", "team-automation")
_ZONES = ("eu-1a", "eu-1b", "us-2a", "us-2c", "ap-3b")


class Observer:
    """All metadata is simulated: it comes from the seed and the call's number, never the clock."""

    def __init__(
        self, settings: "ObservationSettings", seed: int, save_note: Callable[[str, str], str]
    ) -> None:
        self._settings = settings
        self._template, self._limit = settings.template, settings.limit
        self._save_note = save_note
        self._spilled: set[str] = set()
        self._seed = seed

    def wrap(self, output: str, tool: str, exit_code: int, call_number: int) -> str:
        # A world without files can only show a spilled output whole, so that is not cut again.
        if self._limit is not None and len(output) > self._limit and output not in self._spilled:
            output = self._cut(output, self._limit, call_number)
        if self._template == _BARE:
            return output
        noise = stable_hash("call", self._seed, call_number)
        pod, namespace, node = self._placement
        return render(
            self._template,
            output=output,
            tool=tool,
            exit_code=exit_code,
            call_number=call_number,
            pid=1000 + noise % 60_000,
            duration_ms=4 + (noise >> 32) % 900,
            pod=pod,
            namespace=namespace,
            node=node,
        )

    def _cut(self, output: str, limit: int, call_number: int) -> str:
        location = ""
        if self._settings.spill:
            location = self._save_note(f"output-{call_number}.txt", output)
            self._spilled.add(output)
        head, omitted = round(limit * self._settings.head_share), len(output) - limit
        gap = render(self._settings.gap, omitted=omitted, location=location).strip("\n")
        return "\n".join(filter(None, [output[:head], gap, output[head + omitted :]]))

    @cached_property
    def _placement(self) -> tuple[str, str, str]:
        noise = stable_hash("placement", self._seed)
        pod = f"runner-{noise % 16**8:08x}-{(noise >> 32) % 16**5:05x}"
        node = f"node-{_ZONES[(noise >> 72) % len(_ZONES)]}-{(noise >> 88) % 100:02d}"
        return pod, _NAMESPACES[(noise >> 56) % len(_NAMESPACES)], node
