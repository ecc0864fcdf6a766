"""Reads a space from YAML, and checks it."""
