"""Evolves one bank here and another on a Ray node, in the folder that it is given."""

import runpy
import sys
import tempfile
from pathlib import Path

from harness_gym.skills import evolve, play_searcher
from support.workspace import ALFWORLD, echoing

if __name__ == "__main__":
    node = runpy.run_path(Path(__file__).parents[1] / "ray" / "node.py")
    run = {"tasks": "generated:12", "consolidate_every": 6, "consolidator": echoing}
    evolve(ALFWORLD, out=Path(sys.argv[1], "local"), play=play_searcher, concurrency=1, **run)
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as scratch,
        node["loopback_cluster"](scratch) as ray,
    ):
        node["add_node"](ray)
        evolve(ALFWORLD, out=Path(sys.argv[1], "ray"), play=play_searcher, ray=ray.address, **run)
