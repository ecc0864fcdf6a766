"""The family behind `register_tasks`: a user's own tasks, tools and check."""
