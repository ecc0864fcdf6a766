"""The balance of a set of harnesses, as `harness-gym design` shows it."""
