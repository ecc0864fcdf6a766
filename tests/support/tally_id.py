"""Gives the planted tests' env an id, for commands in a process of their own."""

import gymnasium as gym

gym.register("Tally-v0", "support.planted:TellingEnv", kwargs={"count": 12})
