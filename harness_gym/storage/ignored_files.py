"""What archivers and file browsers leave behind, which is no part of any data."""

_NAMES = frozenset({".DS_Store", "__MACOSX", "Thumbs.db"})


def is_ignored(name: str) -> bool:
    """A Mac writes `._name` beside a file when it makes a tar archive or uses a FAT disk."""
    return name in _NAMES or name.startswith("._")


def may_hold_tasks(folder_name: str) -> bool:
    """Hidden folders hold copies, as `.git`, `.Trash` and `.ipynb_checkpoints` do."""
    return not (is_ignored(folder_name) or folder_name.startswith((".", "__pycache__")))
