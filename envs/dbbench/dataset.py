"""Where DB-Bench comes from."""

from harness_gym.envs.small.task_files import stored_as
from harness_gym.storage.downloads import Dataset

FILE = "standard.jsonl"
_COMMIT = "578c5e9f706fc2dd96188ca6c8cf9095ca0c6528"

DATASET = Dataset(
    name="dbbench",
    credit="DB-Bench, from AgentBench (Liu et al., 2024; Apache-2.0)",
    urls=[f"https://raw.githubusercontent.com/THUDM/AgentBench/{_COMMIT}/data/dbbench/{FILE}"],
    unpack=stored_as(FILE),
    digest="4dd152156467c94f22b9335a8540fe8b59dacba9d6407ce2be7454d81944a60b",
)
