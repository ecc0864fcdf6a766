"""String replacement and line ends, the same for the file editor and for patches."""


def replace_passage(text: str, old: str, new: str) -> str:
    """Raises `ValueError` unless `old` occurs once. A bare line feed stands for the file's own
    line end, unless `old` spells out its carriage returns."""
    if not old:
        raise ValueError("the passage to replace is empty")
    is_literal = "\r" in old and old in text
    if old not in text or (old.startswith("\n") and f"\r{old}" in text):
        old = with_line_end(old, "\r\n")
    count = text.count(old)
    if count == 0:
        raise ValueError("the passage to replace does not occur in the file; nothing was changed")
    if count > 1:
        raise ValueError(f"the passage occurs {count} times; give more of it, so that it is unique")
    if not is_literal:
        new = with_line_end(new, line_end_at(text, text.index(old)))
    return text.replace(old, new)


def line_end_at(text: str, at: int) -> str:
    """How the line that holds `at` ends; for a last line with no end, how the one before does."""
    feed = text.find("\n", at)
    return (
        "\r\n" if text.endswith("\r\n", 0, 1 + (text.rfind("\n") if feed < 0 else feed)) else "\n"
    )


def with_line_end(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", end) if end == "\r\n" else text
