"""Which cores have a checker at work, among all of this user's processes on the machine.

A claim is a socket's name. It needs no file, and it ends with its process however that ends.
"""

import os
import socket


def usable() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def claim(core: object) -> socket.socket | None:
    """None if another holds it. Closing the socket gives it up."""
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        held.bind(_name(core))
    except OSError:
        held.close()
        return None
    return held


def any_claimed() -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return any(probe.connect_ex(_name(core)) == 0 for core in usable())


def idle_seconds() -> float:
    """How long the usable cores have had nothing to run, in all."""
    names = {b"cpu%d" % core for core in usable()}
    with open("/proc/stat", "rb") as file:
        rows = [line.split() for line in file if line.startswith(b"cpu")]
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in names)
    return ticks / os.sysconf("SC_CLK_TCK")


def _name(core: object) -> str:
    return f"\0harness-gym-grading-{os.getuid()}-{core}"
