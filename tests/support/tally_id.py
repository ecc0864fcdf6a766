"""Gives the tally family an id, for commands in a process of their own."""

import gymnasium as gym

gym.register(
    "Tally-v0", "harness_gym.envs:HarnessEnv", kwargs={"family": "support.tally:Tally", "count": 12}
)
