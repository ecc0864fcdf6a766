"""An agent with a loop of its own, as an env: its request is the observation."""
