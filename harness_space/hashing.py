"""Randomness that depends on its keys alone, so that it is the same in every process."""

from hashlib import blake2b


def stable_hash(*keys: object) -> int:
    """128 well-mixed bits."""
    text = "\x1f".join(map(str, keys)).encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=16).digest())
