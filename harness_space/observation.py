"""Wraps a tool's output as the harness shows it."""

from functools import cached_property

from harness_space.noise import stable_hash
from harness_space.templates import render

_BARE = "{{ output }}"
_NAMESPACES = ("agents-prod", "agents-staging", "batch-jobs", "workloads", "team-automation")
_ZONES = ("eu-1a", "eu-1b", "us-2a", "us-2c", "ap-3b")


class Observer:
    """All metadata is simulated: it comes from the seed and the call's number, never the clock."""

    def __init__(self, template: str, seed: int) -> None:
        self._template = template
        self._seed = seed

    def wrap(self, output: str, tool: str, exit_code: int, call_number: int) -> str:
        if self._template == _BARE:
            return output
        noise = stable_hash("call", self._seed, call_number)
        return render(
            self._template,
            output=output,
            tool=tool,
            exit_code=exit_code,
            call_number=call_number,
            pid=1000 + noise % 60_000,
            duration_ms=4 + (noise >> 32) % 900,
            **self._placement,
        )

    @cached_property
    def _placement(self) -> dict[str, str]:
        noise = stable_hash("placement", self._seed)
        return {
            "pod": f"runner-{noise % 16**8:08x}-{(noise >> 32) % 16**5:05x}",
            "namespace": _NAMESPACES[(noise >> 56) % len(_NAMESPACES)],
            "node": f"node-{_ZONES[(noise >> 72) % len(_ZONES)]}-{(noise >> 88) % 100:02d}",
        }
