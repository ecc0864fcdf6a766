"""Episodes as chat rows for supervised fine-tuning, under their own harness or any other."""

from harness_gym.sft.other_harnesses import rerender
from harness_gym.sft.rows import chat_rows

__all__ = ["chat_rows", "rerender"]
