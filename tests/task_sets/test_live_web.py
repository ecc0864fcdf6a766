"""Addresses here are only classified. Real connections go to our own loopback server."""

import json
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.envs.clawgym import family
from harness_gym.envs.clawgym.live_web import MAX_BYTES, LiveWeb, Response, get
from harness_gym.envs.clawgym.web_guard import Target, is_public
from harness_space import UsageError
from support.pages import examples_with
from support.playing import BASE, use

HOSTS = ["example.org", "*.example.net"]
PUBLIC = "93.184.215.14"
NOT_PUBLIC = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 0.0.0.0
224.0.0.1 255.255.255.255 198.18.0.1 192.0.0.192 168.63.129.16 :: ::1 fe80::1%eth0 fd00:ec2::254
ff02::1 fec0::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 2130706433 x"""


def page(body, kind="text/html", status=200, **more):
    headers = Message()
    for name, value in {"Content-Type": kind, **more}.items():
        headers[name] = value
    return Response(status, headers, body if isinstance(body, bytes) else body.encode())


def web(*responses, addresses=lambda host: [PUBLIC], **options):
    """A `LiveWeb` on made-up answers, and the list of the requests that it would have made."""
    asked = []

    def transport(target):
        asked.append(target)
        return responses[min(len(asked), len(responses)) - 1]

    return LiveWeb(HOSTS, resolve=lambda h, _: addresses(h), transport=transport, **options), asked


def test_only_public_addresses_are_classified_so():
    assert [address for address in NOT_PUBLIC.split() if is_public(address)] == []
    assert is_public(PUBLIC) and is_public("2606:2800:21f:cb07::1")


@pytest.mark.parametrize(
    "url",
    [
        "https://other.org/",
        "https://a.example.org/",
        "https://example.net/",
        "https://notexample.net/",
        "https://example.org.other.org/",
        "https://example.org@other.org/",
        "https://user@example.org/",
        "https://other.org\\.example.net/",
        "https://example.org:8443/",
        "https://example.org:x/",
        "ftp://example.org/",
        f"http://{PUBLIC}/",
        "http://[::1/",
        "https://example.org/\ud800",
    ],
    ids=ascii,
)
def test_an_unlisted_url_is_refused_before_any_look_up(url):
    live, asked = web(addresses=lambda host: pytest.fail("it was looked up"))
    assert (live.fetch(url).exit_code, asked) == (1, [])


def test_one_private_address_refuses_a_listed_host():
    live, asked = web(addresses=lambda host: [PUBLIC, "10.0.0.1"])
    assert "public address" in live.fetch("https://example.org/").output
    assert asked == []


@pytest.mark.parametrize("location", ["https://other.org/", "//inner.example.net/", "file:///a"])
def test_a_redirect_is_checked_afresh(location):
    known = {"example.org": [PUBLIC], "inner.example.net": ["192.168.0.1"]}
    live, asked = web(page("", status=302, Location=location), addresses=known.get)
    assert (live.fetch("https://example.org/").exit_code, len(asked)) == (1, 1)


def test_a_page_is_shown_as_text_from_the_checked_address():
    html = "<style>p{}</style><h1>Caf\xe9</h1><p>See\n<a href='b'>this</a> &amp; <b>that</b>.</p>"
    live, asked = web(
        page("", status=301, Location="https://A.example.net./x/é y?q=1#top"),
        page(html.encode("latin-1"), "text/html; charset=latin-1"),
    )
    output = live.fetch("http://example.org").output
    assert output == "Café\nSee this (https://A.example.net./x/b) & that."
    assert asked[1] == Target("https", "a.example.net", 443, "/x/%C3%A9%20y?q=1", [PUBLIC])


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        (page("", status=404), "status 404"),
        (page("", status=302, Location="/again"), "too many times"),
        (page(b"%PDF", "application/pdf"), "application/pdf, not text"),
    ],
)
def test_a_failure_is_a_tool_error(response, complaint):
    result = web(response)[0].fetch("https://example.org/")
    assert result.exit_code == 1 and complaint in result.output


@given(st.text(), st.lists(st.sampled_from(["<![", "<a href='//[", "'>", "</a>", "&#xd800;", "x"])))
def test_no_url_or_page_raises_or_leaves_the_list(text, pieces):
    live, asked = web(page("".join(pieces)))
    for url in (text, f"https://{text}.example.net/", f"https://example.org/{text}"):
        live.fetch(url).output.encode()
    for target in asked:
        assert target.host == "example.org" or target.host.endswith(".example.net")
        assert target.path.isascii() and target.path.isprintable() and " " not in target.path


def test_search_lists_results_and_never_shows_its_address():
    hits = {"results": [{"title": "T", "url": "https://u.org", "content": "C"}]}
    live, asked = web(
        page(json.dumps(hits), "application/json"),
        page("", status=500),
        search_url="https://example.org/s?key=secret&q={query}",
    )
    assert live.search("a&b c").output == "T\n  https://u.org\n  C"
    assert asked[0].path == "/s?key=secret&q=a%26b+c"
    assert "secret" not in live.search("a").output


@pytest.mark.parametrize(
    "options",
    [
        {"live_hosts": "*"},
        {"live_hosts": "localhost"},
        {"live_hosts": "10.0.0.1"},
        {"live_hosts": "https://example.org/"},
        {"live_hosts": HOSTS, "search_url": "https://example.org/"},
        {"search_url": "https://example.org/?q={query}"},
    ],
)
def test_wrong_options_are_refused_at_make(make, options):
    with pytest.raises(UsageError, match=r"live_hosts|search_url"):
        make(**options)


def test_the_pages_example_goes_live_and_the_default_does_not(make, monkeypatch):
    def made_up(hosts, search_url):
        return LiveWeb(hosts, search_url, lambda *_: [PUBLIC], lambda target: page(target.host))

    monkeypatch.setattr(family, "LiveWeb", made_up)
    names = {}
    exec(examples_with("live_hosts", "docs/tasks.md")[0], names)
    with names["env"] as env:
        observation, _ = env.reset(options={"harness": BASE})
        assert "*.wikipedia.org" in observation["messages"][0]["content"]
        assert use(env, "web_fetch", url="en.wikipedia.org/wiki").output == "en.wikipedia.org"
        assert use(env, "search", query="a").output == "search.example.org"
        env.reset(options={"harness": "S2T2O2C2W0"})
        assert use(env, "web_fetch", url="https://example.org").status == "failed"
    env = make()
    env.reset(options={"harness": BASE})
    assert "no network" in use(env, "web_fetch", url="https://en.wikipedia.org/").output


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Seen-Host", self.headers["Host"])
        self.end_headers()
        with suppress(OSError):
            for _ in range(100):
                self.wfile.write(b"x" * (2**16 if self.path == "/large" else 1))
                time.sleep(0.1 * (self.path == "/slow"))

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with TCPServer(("127.0.0.1", 0), Pages) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_the_transport_uses_the_given_address_within_its_limits():
    with serving() as port:
        response = get(Target("http", "site.invalid", port, "/large", ["127.0.0.1"]))
        assert (response.headers["Seen-Host"], len(response.body)) == ("site.invalid", MAX_BYTES)
        with pytest.raises(OSError):
            get(Target("http", "site.invalid", port, "/slow", ["127.0.0.1"]), seconds=0.4)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_https_checks_the_certificate_against_the_name(tmp_path, monkeypatch):
    pem = tmp_path / "site.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=site.invalid -addext"
    names = "subjectAltName=DNS:site.invalid"
    subprocess.run([*request.split(), names, "-keyout", pem, "-out", pem], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with serving(context) as port:
        assert get(Target("https", "site.invalid", port, "/", ["127.0.0.1"])).body == b"x" * 100
        with pytest.raises(ssl.SSLCertVerificationError):
            get(Target("https", "other.invalid", port, "/", ["127.0.0.1"]))
