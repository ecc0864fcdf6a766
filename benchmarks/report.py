"""Times the report for the paper's 10,800 episodes, which here are synthetic.

Each has 10 calls whose results are 1,500 characters of Python's own library. The floor is parsing
the same records as JSON. Times are CPU time. A folder given as an argument keeps the report.
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from harness_gym.report import Report
from harness_gym.rollouts import EpisodeRecord, StepRecord, read_records
from harness_gym.rollouts.record_file import encode
from harness_space import harness_set
from harness_space.steps import CallLog

TASKS, RUNS, CALLS, RESULT_CHARS = 200, 3, 10, 1_500


def synthetic_episodes() -> Iterator[EpisodeRecord]:
    library = sorted(Path(json.__file__).parents[1].glob("*.py"))
    text, random = "".join(path.read_text(errors="replace") for path in library), Random(0)

    def excerpt(size: int) -> str:
        start = random.randrange(len(text) - size)
        return text[start : start + size]

    for task in range(TASKS):
        statement, ability = excerpt(2_000), random.random()
        for harness in harness_set("heldout") * RUNS:
            added = [{"role": "system", "content": "Work."}, {"role": "user", "content": statement}]
            steps, kept = [], 0
            for _ in range(CALLS):
                arguments, output = {"command": excerpt(150)}, excerpt(RESULT_CHARS)
                function = {"name": "execute_bash", "arguments": json.dumps(arguments)}
                reply = {"role": "assistant", "content": "", "tool_calls": [{"function": function}]}
                log = CallLog("ok", output, "execute_bash", arguments, 0)
                steps.append(StepRecord("act", 0, kept, added, reply, [log]))
                kept, added = kept + len(added), [reply, {"role": "tool", "content": output}]
            score = float(random.random() < ability * (0.5 if "T2" in harness.name else 1))
            yield EpisodeRecord(
                "", "synthetic", f"t{task}", harness.name, 0, score, score, "max_turns", steps=steps
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "episodes.jsonl")
        with path.open("w+b") as file:
            file.writelines(map(encode, synthetic_episodes()))
            file.seek(0)
            start = time.process_time()
            count = sum(bool(json.loads(line)) for line in file)
            floor = time.process_time() - start
        start = time.process_time()
        report = Report(read_records(path), model="synthetic episodes", scripted=True)
        page = report.write(sys.argv[1] if len(sys.argv) > 1 else folder)
        seconds = time.process_time() - start
        print(f"{count} episodes in {path.stat().st_size / 1e6:.0f} MB of records")
        print(f"report: {seconds:.1f} s, {seconds / floor:.1f} x the floor")
        print(f"page: {page.stat().st_size / 1e6:.0f} MB")
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main()
