"""Where HumanEval comes from."""

from harness_gym.envs.small.task_files import stored_as
from harness_gym.storage.downloads import Dataset

FILE = "HumanEval.jsonl"
ARCHIVE_SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"
_COMMIT = "6d43fb980f9fee3c892a914eda09951f772ad10d"

DATASET = Dataset(
    name="humaneval",
    credit="164 problems of HumanEval (Chen et al., 2021; MIT, Copyright (c) OpenAI)",
    urls=[f"https://raw.githubusercontent.com/openai/human-eval/{_COMMIT}/data/{FILE}.gz"],
    unpack=stored_as(FILE),
    digest="e598957d265d370c7b5fae7193f3336906d2fdb7a9bdf93b302fc89f7b767f2e",
)
