"""Reads a policy's reply: its reasoning, its text and its calls."""
