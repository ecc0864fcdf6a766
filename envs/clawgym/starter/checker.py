"""The checker of every starter task. It is copied into `reward/`, beside its `checks.json`."""

import json
import sys
from pathlib import Path
from typing import Any


def holds(workspace: Path, check: dict[str, Any]) -> bool:
    try:
        found = json.loads((workspace / check["path"]).read_text(encoding="utf-8"))
        return bool(found[check["key"]] == check["equals"])
    except (OSError, ValueError, LookupError, TypeError):
        return False


if __name__ == "__main__":
    checks = json.loads(Path(__file__).with_name("checks.json").read_text(encoding="utf-8"))
    print(json.dumps({name: holds(Path(sys.argv[1]), check) for name, check in checks.items()}))
