"""Builds the Landlock rules that confine a jail's view of the file system."""

import os
import stat
import struct

from . import kernel

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHAR, _MAKE_BLOCK, _TRUNCATE = 1 << 6, 1 << 11, 1 << 14
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_SOCKETS_AND_SIGNALS = 3
_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]


def abi_version() -> int:
    """0 where there is no Landlock."""
    try:
        return kernel.syscall("landlock_create_ruleset", None, 0, 1)
    except (OSError, ValueError):
        return 0


def ruleset(abi: int, root: str, readable: list[str], listable: list[str]) -> int:
    """Allows everything under `root`, reading under `readable`, and nothing else but listing."""
    # Version 2 adds moves between folders, 3 truncation and 6 scopes.
    handled = (1 << (12 + min(abi, 3))) - 1
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SOCKETS_AND_SIGNALS if abi >= 6 else 0)
    rules = kernel.syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    grants = [
        ([root], handled & ~(_MAKE_CHAR | _MAKE_BLOCK)),
        (readable, _EXECUTE | _READ_FILE | _READ_DIR),
        (listable, _READ_DIR),
        (_DEVICES, _READ_FILE | _WRITE_FILE),
    ]
    for paths, rights in grants:
        for path in paths:
            _allow(rules, path, rights)
    return rules


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FILE_RIGHTS
    path_beneath = 1
    kernel.syscall("landlock_add_rule", rules, path_beneath, struct.pack("=Qi", rights, target), 0)
    os.close(target)
