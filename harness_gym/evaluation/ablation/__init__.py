"""Takes each paragraph and tool out of a user's own agent, and measures what is lost."""
