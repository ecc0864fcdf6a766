"""Arms by seeds: trains each, tests them all alike, and compares them over seeds."""

__all__: list[str] = []
