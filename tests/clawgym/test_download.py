"""`data get`, against a loopback server."""

import errno
import fcntl
import io
import os
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness_gym.envs.clawgym.corpus import CORPUS, corpus_folder
from harness_gym.storage.downloads import DownloadError, install, tree_digest
from support.cli import harness_gym
from support.playing import bash, play
from support.tasks import write_task


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        self.send_response(server.status)
        self.send_header("Content-Length", str(len(server.body)))
        self.end_headers()
        self.wfile.write(server.body[: server.cut])
        server.sent.set()
        server.may_close.wait(30)

    def log_message(self, *_):
        pass


def archive_of(folder, extra=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        tar.add(folder, "ClawGym-Agents-0e85/RL/data")
        for name in ["ClawGym-Agents-0e85/README.md", *filter(None, [extra])]:
            tar.addfile(tarfile.TarInfo(name))
    return packed.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_GYM_DATA", str(tmp_path / "home"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for split in ("train", "eval"):
        write_task(tmp_path / f"upstream/clawgym_{split}/task_0000")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.cut = archive_of(tmp_path / "upstream"), 200, None
        server.requests, server.sent, server.may_close = 0, threading.Event(), threading.Event()
        server.may_close.set()
        server.url = f"http://127.0.0.1:{server.server_port}/archive.tar.gz"
        server.dataset = replace(
            CORPUS, urls=[server.url], digest=tree_digest(tmp_path / "upstream")
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_close.set()
        server.shutdown()


def installed():
    return [path.name for path in CORPUS.folder.parent.iterdir() if path.suffix != ".lock"]


def test_a_download_is_installed_once_and_then_played(server, make, monkeypatch):
    monkeypatch.delenv("CLAWGYM_DATA", raising=False)
    progress = []
    install(server.dataset, progress=lambda *counts: progress.append(counts))
    install(server.dataset)
    assert (server.requests, installed()) == (1, ["clawgym"])
    assert progress[-1] == (len(server.body), len(server.body))
    assert play(make(tasks="clawgym:eval"), [bash("echo 42 > answer.txt")])[1] == 1


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ({"status": 404}, "404"),
        ({"cut": 100}, "cannot be downloaded"),
        ({"body": b"<html>Sign in</html>"}, "cannot be unpacked"),
    ],
)
def test_a_failed_download_installs_nothing(server, fault, says):
    vars(server).update(fault)
    with pytest.raises(DownloadError, match=says):
        install(server.dataset)
    assert installed() == []


def test_an_entry_that_points_outside_is_refused(server, tmp_path):
    server.body = archive_of(tmp_path / "upstream", "x/RL/data/clawgym_eval/../../../../escaped")
    with pytest.raises(DownloadError, match="points outside"):
        install(server.dataset)


def test_the_command_refuses_other_content_than_the_pinned(server):
    run = harness_gym("data", "get", "clawgym", "--from", server.url)
    assert (run.returncode, installed()) == (1, [])
    assert "is not the pinned content" in run.stderr


def test_a_changed_copy_is_kept_aside(server):
    (install(server.dataset) / "mine.txt").write_text("my work")
    assert tree_digest(install(server.dataset)) == server.dataset.digest
    assert (CORPUS.folder.parent / "clawgym.changed-1/mine.txt").read_text() == "my work"


def test_what_a_mac_adds_to_an_archive_or_a_folder_is_no_change(server, tmp_path):
    litter = "x/RL/data/clawgym_eval/task_0000/._data_entry.json"
    server.body = archive_of(tmp_path / "upstream", litter)
    (install(server.dataset) / ".DS_Store").write_bytes(b"\0")
    install(server.dataset)
    assert (server.requests, installed()) == (1, ["clawgym"])


def test_a_mirrors_address_may_end_in_any_name(server):
    mirror = f"{server.url}/content"
    assert tree_digest(install(server.dataset, [mirror])) == server.dataset.digest


def test_a_file_system_without_locks_can_hold_the_data(server, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert tree_digest(install(server.dataset)) == server.dataset.digest


def test_a_killed_download_is_not_mistaken_for_data_and_a_rerun_succeeds(server):
    server.cut = 100
    server.may_close.clear()
    command = [sys.executable, "-m", "harness_gym", "data", "get", "clawgym", "--from", server.url]
    with subprocess.Popen(command) as process:
        assert server.sent.wait(60)
        process.kill()
    assert not CORPUS.folder.exists()
    server.cut = None
    server.may_close.set()
    install(server.dataset)
    assert installed() == ["clawgym"]


@pytest.mark.corpus
@pytest.mark.skipif(not os.environ.get("CLAWGYM_DATA"), reason="CLAWGYM_DATA is not set")
def test_the_command_installs_the_real_corpus(server):
    server.body = archive_of(corpus_folder())
    assert harness_gym("data", "get", "clawgym", "--from", server.url).returncode == 0
    assert len(list(CORPUS.folder.glob("*/*/data_entry.json"))) == 2200
