"""Reads tasks kept as JSON lines, as in ClawGym's `syn_task.jsonl`."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness_gym.envs.clawgym.task import REWARD_FOLDER, BrokenTask, Task, TaskSource, reward_script
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.storage.json_lines import numbered_lines, parse_line
from harness_space import UsageError

# Inside a JSON string a quote is escaped, so this finds the key without parsing the whole row.
_TEMPLATE_KEY = re.compile(rb'"origin_template"\s*:\s*(?=")')
_ID_LINE = re.compile(r"^\s*id:(.*)$", re.MULTILINE)


class RowTasks(TaskSource):
    """Keeps only each row's place in the file. A repeated id gets `~2`, `~3` and so on."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.private: Sequence[str] = [str(path)]
        self._path, self._version = path, _version(path)
        self._places = _index(path, self._version)
        self.ids: Sequence[str] = list(self._places)

    def load(self, task_id: str) -> Task:
        offset, number = self._places[task_id]
        if _version(self._path) != self._version:
            raise UsageError(f"{self._path} has changed since it was opened; make the env again")
        place = f"{self._path}, line {number}"
        with self._path.open("rb") as file:
            file.seek(offset)
            row = _parse(file.readline(), place)
        try:
            return _task(row)
        except BrokenTask as error:
            raise BrokenTask(f"{place}: {error}") from None


@lru_cache(maxsize=8)
def _index(path: Path, version: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Each id's offset and line. Cached, since a collector makes an env for each worker."""
    places: dict[str, tuple[int, int]] = {}
    seen: Counter[str] = Counter()
    with path.open("rb", buffering=1 << 20) as file:
        for number, offset, line in numbered_lines(file, path):
            place = f"{path}, line {number}"
            if not places or not _looks_whole(line):
                _parse(line, place)
            task_id = base = _id_of(line, place) or f"task_{len(places):05d}"
            while task_id in places:
                seen[base] += 1
                task_id = f"{base}~{seen[base] + 1}"
            places[task_id] = (offset, number)
    return places


def _looks_whole(line: bytes) -> bool:
    return line[:64].lstrip().startswith(b"{") and line[-64:].rstrip().endswith(b"}")


def _id_of(line: bytes, place: str) -> str:
    key = _TEMPLATE_KEY.match(line, max(0, line.rfind(b'"origin_template"')))
    if key is None:
        return ""
    try:
        template = json.JSONDecoder().raw_decode(line[key.end() :].decode())[0]
    except ValueError:
        template = _parse(line, place).get("origin_template", "")
    found = _ID_LINE.search(template)
    return found[1].strip() if found else ""


def _parse(line: bytes, place: str) -> dict[str, Any]:
    try:
        row = parse_line(line)
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None
    if not isinstance(row, dict) or "prompt" not in row:
        raise UsageError(f"{place} is not a task: it must be a JSON object with a 'prompt'")
    return row


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _task(row: dict[str, Any]) -> Task:
    """Builds what upstream's `build_dataset_from_hf.py` would write as a folder."""
    prompt, hook, pages = row["prompt"], row.get("hook_code") or "", row.get("pages") or {}
    if not isinstance(prompt, str) or not prompt.strip() or not isinstance(hook, str):
        raise BrokenTask("prompt and hook_code must be text, and the prompt not empty")
    if not isinstance(pages, dict) or not all(isinstance(page, str) for page in pages.values()):
        raise BrokenTask("pages must map each URL to the page's text")
    inputs, reward = [], {}
    for path, content in _files(row.get("input_files") or []):
        if path.startswith("reward/"):
            name = "check.py" if path == "reward/test.py" else path.removeprefix("reward/")
            reward[name] = TaskFile(name, content)
        else:
            inputs.append(TaskFile(path, content))
    checker = f"{REWARD_FOLDER}/check.py"
    hook = hook.replace("\r\n", "\n").strip().replace(f"{REWARD_FOLDER}/", "reward/")
    hook = re.sub(r"(?:\./)?reward/(?:test|check)\.py", checker, hook)
    hook = re.sub(r"(?<![\w/.])reward/", f"{REWARD_FOLDER}/", hook)
    if "check.py" not in reward and (not hook or checker in hook):
        raise BrokenTask("input_files has no reward/check.py or reward/test.py")
    reward["reward.sh"] = reward_script(hook) if hook else reward_script()
    metadata = {"category": "", "grading_type": "automated"}
    if row.get("rule"):
        metadata["rule"] = row["rule"]
    return Task(prompt, inputs, list(reward.values()), metadata, pages)


def _files(listed: Any) -> list[tuple[str, bytes]]:
    try:
        return [(f["file_path"].removeprefix("./"), f["content"].encode()) for f in listed]
    except (TypeError, KeyError, AttributeError, UnicodeError):
        raise BrokenTask("input_files must list objects with a file_path and a content") from None
