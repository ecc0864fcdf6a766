"""What the daemon is told about a jail. It imports this only for type checking."""

from typing import TypedDict


class JailPlan(TypedDict):
    argv: list[str]
    environment: dict[str, str]
    cwd: str
    root: str
    """The one writable folder, by its real path."""
    data: list[bytes]
    """Each can be read from its own descriptor, counting up from `FIRST_DATA_FD`."""
    on_standby: bool
    """Its disk is not watched until a message comes on its control socket."""
    yields_to_grading: bool
    """Its busy processes may be paused while a checker needs the cores."""
    freeze_devices: bool
    landlock_abi: int
    """0 for no Landlock; `readable` and `listable` are its rules."""
    readable: list[str]
    listable: list[str]
    memory_bytes: int
    processes: int
    disk_bytes: int
