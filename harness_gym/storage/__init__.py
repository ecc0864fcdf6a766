"""Files on disk: how they are read, written, locked, versioned and downloaded."""
