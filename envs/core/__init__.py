"""The chat env, and what it asks of a task family."""
