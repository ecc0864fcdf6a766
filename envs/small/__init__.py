"""What the five small families share: a base world, a base family, and a reader of task files."""
