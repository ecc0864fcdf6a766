"""Lets a file's records list the same tools once.

An ablation plays more episodes for more tools, so its file would otherwise grow as their square.
"""

import marshal
from typing import Any

from harness_gym.storage.formats import EPISODE, EPISODE_SHARING_TOOLS
from harness_space.hashing import stable_hash


class SharedTools:
    """A line of version 2 has a `tools_digest`, and no `tools` if an earlier line has both."""

    def __init__(self) -> None:
        self._lists: dict[str, bytes] = {}

    def shortened(self, data: dict[str, Any]) -> dict[str, Any]:
        digest = f"{stable_hash(data['tools']):032x}"
        data = {**data, "version": EPISODE_SHARING_TOOLS.version, "tools_digest": digest}
        if digest in self._lists:
            del data["tools"]
        return data

    def restored(self, data: Any) -> Any:
        """As version 1. It must be shown the lines in order."""
        if not _is_sharing(data):
            return data
        digest = data.pop("tools_digest")
        if "tools" in data:
            self._lists[digest] = marshal.dumps(data["tools"])
        elif digest in self._lists:
            data["tools"] = marshal.loads(self._lists[digest])
        else:
            raise ValueError("the earlier line that lists its tools is missing")
        return {**data, "version": EPISODE.version}


def _is_sharing(data: Any) -> bool:
    is_new = isinstance(data, dict) and data.get("version") == EPISODE_SHARING_TOOLS.version
    return is_new and isinstance(data.get("tools_digest"), str)
