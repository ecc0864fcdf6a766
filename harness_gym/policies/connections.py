"""Clients for one endpoint, each lent to one request at a time.

A shared client goes through all its connections, under a lock, twice for every request.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import openai

_shared_context = cache(ssl.create_default_context)


class Connections:
    def __init__(self, base_url: str, api_key: str) -> None:
        self._base_url, self._api_key = base_url, api_key
        self._idle: list[openai.OpenAI] = []

    @contextmanager
    def lent(self) -> Iterator["openai.OpenAI"]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for client in idle:
            client.close()

    def __reduce__(self) -> tuple[object, ...]:
        return Connections, (self._base_url, self._api_key)

    def _new_client(self) -> "openai.OpenAI":
        import openai

        # Each client would load every trusted certificate, which plain HTTP has no use for.
        is_plain = self._base_url.startswith("http://")
        return openai.OpenAI(
            base_url=self._base_url,
            api_key=self._api_key or "none",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(verify=_shared_context()) if is_plain else None,
        )
