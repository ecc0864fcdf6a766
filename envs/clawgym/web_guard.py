"""Decides which addresses a live fetch may reach."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from harness_space import UsageError

Resolver = Callable[[str, int], Sequence[str]]

_PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}")
_IPV6_UNICAST = ipaddress.ip_network("2000::/3")
# Some Pythons call these global: tunnels that embed any IPv4 address, blocks kept for protocols
# or examples, and the address at which Azure machines reach their host.
_SPECIAL = tuple(
    map(
        ipaddress.ip_network,
        ("2001::/23", "2002::/16", "3fff::/20", "192.0.0.0/24", "192.88.99.0/24", "168.63.129.16"),
    )
)


class Refused(Exception):
    """The message is for the policy."""


@dataclass(frozen=True)
class Target:
    """A connection goes to one of `addresses`, so a second look-up cannot lead it elsewhere."""

    scheme: str
    host: str
    port: int
    path: str
    addresses: Sequence[str]


def is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    if parsed.version == 6 and parsed not in _IPV6_UNICAST:
        return False
    return parsed.is_global and not parsed.is_multicast and not any(parsed in n for n in _SPECIAL)


def host_patterns(hosts: str | Iterable[str]) -> tuple[str, ...]:
    """Each is a name, or `*.` and a name for all that lies under it."""
    patterns = []
    for given in hosts.split(",") if isinstance(hosts, str) else hosts:
        text = str(given).strip()
        name = _ascii(text.removeprefix("*."))
        if not _NAME.fullmatch(name):
            raise UsageError(
                f"live_hosts takes host names such as example.org or *.example.org, not {given!r}"
            )
        patterns.append("*." * text.startswith("*.") + name)
    return tuple(patterns)


def permitted(url: str, patterns: Sequence[str]) -> tuple[str, str, str]:
    """The scheme, host and path of `url`, judged without touching the network."""
    try:
        parts = urlsplit(url)
        port, path = parts.port, f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}"
        path = quote(path, safe="%/?=&:;@+,$!*'()~[]")
    except ValueError as error:
        raise Refused("It is not a valid address") from error
    if parts.scheme not in _PORTS or port not in (None, _PORTS[parts.scheme]):
        raise Refused("Only http and https are allowed, on their usual ports")
    if "@" in parts.netloc:
        raise Refused("An address may not hold a user name")
    host = _ascii(parts.hostname or "")
    if not _NAME.fullmatch(host) or not any(
        host.endswith(each[1:]) if each.startswith("*.") else host == each for each in patterns
    ):
        raise Refused(f"Its host is not among those permitted: {', '.join(patterns)}")
    return parts.scheme, host, path


def locate(url: str, patterns: Sequence[str], resolve: Resolver) -> Target:
    scheme, host, path = permitted(url, patterns)
    addresses = list(resolve(host, _PORTS[scheme]))
    if not addresses or not all(map(is_public, addresses)):
        raise Refused("Its host does not have a public address")
    return Target(scheme, host, _PORTS[scheme], path, addresses)


def _ascii(host: str) -> str:
    try:
        return host.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        return ""
