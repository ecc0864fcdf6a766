"""The checker of every starter task. It is copied into `reward/`, beside its `checks.json`.

A check holds if what its reader finds equals `equals`, and so do all those under `also`. The
policy's code runs only in other processes, and only after the expected values are off the disk.
"""

import csv
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

Check = dict[str, Any]

_SECONDS_TO_RUN = 15
_LARGEST_FILE = 1 << 20


def text(check: Check) -> str:
    path = Path(check["path"])
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise ValueError("not a file of a sensible size")
    return path.read_text(encoding="utf-8-sig").strip()


def json_value(check: Check) -> Any:
    value = json.loads(text(check))
    for key in check["keys"]:
        value = value[key]
    return value


def csv_column(check: Check) -> list[str]:
    return [row[check["column"]] for row in csv.DictReader(text(check).splitlines())]


def line(check: Check) -> str:
    return text(check).splitlines()[int(check["index"])].rstrip()


def exists(check: Check) -> bool:
    return os.path.lexists(check["path"])


def archive(check: Check) -> Any:
    """One member's text, or with no `member`, the names of all the files."""
    if not Path(check["path"]).is_file():
        raise ValueError("not a file")
    with tarfile.open(check["path"], "r:gz") as tar:
        files = {os.path.normpath(member.name): member for member in tar if member.isfile()}
        if "member" not in check:
            return sorted(files)
        reader = tar.extractfile(files[check["member"]])
        return reader and reader.read(_LARGEST_FILE).decode()


def output(check: Check) -> str:
    finished = subprocess.run(
        check["argv"],
        input=check.get("stdin", ""),
        capture_output=True,
        text=True,
        timeout=_SECONDS_TO_RUN,
        check=True,
    )
    return str(finished.stdout.strip())


READERS = {f.__name__: f for f in (text, json_value, csv_column, line, exists, archive, output)}


def same(found: Any, wanted: Any) -> bool:
    """As `==`, except that 1 is not true."""
    if found != wanted:
        return False
    if isinstance(wanted, dict):
        return all(same(found[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return all(map(same, found, wanted))
    return isinstance(found, bool) == isinstance(wanted, bool)


def holds(check: Check) -> bool:
    try:
        found = READERS[check["read"]](check)
    except Exception:
        # Whatever is wrong with the work, it costs this check and no other.
        return False
    return same(found, check["equals"]) and all(map(holds, check.get("also", [])))


if __name__ == "__main__":
    answers = Path(__file__).with_name("checks.json")
    checks = json.loads(answers.read_text(encoding="utf-8"))
    answers.unlink()
    os.chdir(sys.argv[1])
    print(json.dumps({name: holds(check) for name, check in checks.items()}))
