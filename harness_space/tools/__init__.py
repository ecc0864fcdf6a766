"""Shows a world's tools under a harness, and takes calls through to it."""
