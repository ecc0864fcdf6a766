"""Where the HotpotQA sample comes from."""

from harness_gym.envs.small.task_files import stored_as
from harness_gym.storage.downloads import Dataset

FILE = "hotpotqa_100.json"
_COMMIT = "25706dfbffb9c4d9f121aa1ff9604b5d1a666d5a"

DATASET = Dataset(
    name="hotpotqa",
    credit="100 questions of HotpotQA (Yang et al., 2018; text from Wikipedia; CC BY-SA 4.0)",
    urls=[f"https://raw.githubusercontent.com/hexuan21/lite_raptor/{_COMMIT}/data/{FILE}"],
    unpack=stored_as(FILE),
    digest="9b162a980f0a743e2324b31194dbb3cbc01d53215ba882ced8c545f7cf5db3c8",
)
