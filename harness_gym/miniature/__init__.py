"""The experiment of Harness Scaling in miniature. `harness-gym miniature` runs it."""

__all__: list[str] = []
