"""What the policy sees of the episode so far."""
