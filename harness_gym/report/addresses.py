"""Addresses of the page's views. `assets/address.js` follows them."""

from collections.abc import Sequence
from urllib.parse import urlencode

from harness_space.text import encodable


def episodes_address(**filters: str | Sequence[str]) -> str:
    """The list of episodes, narrowed down. `docs/report.md` names the filters."""
    pairs = [
        (name, encodable(value))
        for name, values in filters.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    return f"#episodes?{urlencode(pairs)}" if pairs else "#episodes"


def contrast_address(change: float, **filters: str | Sequence[str]) -> str:
    """Those episodes, with the ones that show `change` best at the top."""
    return episodes_address(**filters, first="gain" if change > 0 else "loss")
