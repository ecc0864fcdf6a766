"""Sets of harnesses, and which of them each task gets."""
