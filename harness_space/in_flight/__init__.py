"""A harness for an agent that has a loop of its own, applied between that agent and its model."""

from harness_space.in_flight.variation import Turn, Variation, require_in_flight

__all__ = ["Turn", "Variation", "require_in_flight"]
