"""The sandbox's own failures."""


class SandboxError(RuntimeError):
    """Our side failed. Nothing that a policy does may raise this, or it could avoid a score."""
