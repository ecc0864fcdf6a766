"""Pairs two or more evaluations, such as before and after training."""
