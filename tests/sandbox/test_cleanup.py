"""Conformance: nothing outlives a sandbox."""

import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import SandboxError, Sandboxes
from harness_gym.envs.sandbox.daemon import processes
from support.processes import eventually, own_resources, running, unique_sleep
from support.sandboxes import exists, local_only, place_of


def test_close_leaves_no_process_file_or_descriptor(backend):
    gc.collect()
    before, sleep = own_resources(), unique_sleep()
    with closing(Sandboxes(Runtime(backend))) as sandboxes, closing(sandboxes.open()) as box:
        box.shell.run(f"{sleep} & (setsid {sleep} &); (set -m; nohup {sleep} &)")
        assert eventually(lambda: running(sleep) == 3)
        box.shell.run("mkdir -p a/b/c; mkfifo a/b/pipe; ln -s .. a/b/up; chmod 0 a/b/c a/b a . ..")
    assert running(sleep) == 0
    assert not exists(place_of(box))
    assert own_resources() == before


def test_a_tree_deeper_than_any_path_is_removed(box):
    box.shell.run_python("import os\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')")
    box.close()
    assert not exists(place_of(box))


def test_a_process_that_keeps_changing_its_id_is_caught(box):
    hop = (
        "import os, time\nend = time.time() + 30\nif os.fork(): os._exit(0)\n"
        "while time.time() < end:\n    if os.fork(): os._exit(0)\n    os.setsid()\n"
        "open('escaped', 'w')"
    )
    box.shell.run_python(hop)
    box.seal()
    assert "escaped" not in box.files.tree(".", 1, 100)


def test_a_sandbox_that_is_forgotten_is_removed(backend):
    with closing(Sandboxes(Runtime(backend))) as sandboxes:
        box, sleep = sandboxes.open(), unique_sleep()
        box.shell.run(f"{sleep} &")
        place = place_of(box)
        del box
        gc.collect()
        assert (exists(place), running(sleep)) == (False, 0)


def test_nothing_survives_an_owner_that_is_killed(backend):
    sleep = unique_sleep()
    owner = f"""
from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import Sandboxes
box = Sandboxes(Runtime({backend!r})).open()
print(box.container.name if {backend == "container"} else box.layout.folder, flush=True)
box.shell.run("setsid {sleep} & {sleep}")
"""
    with subprocess.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE) as process:
        place = process.stdout.readline().decode().strip()
        assert eventually(lambda: running(sleep) == 2)
        helpers = processes.descendants(process.pid)
        process.kill()
    # Another run may remove the folder first, once its owner is gone.
    assert eventually(lambda: not exists(place) and running(sleep) == 0)
    assert eventually(lambda: not any(is_alive(each.pid) for each in helpers))


def is_alive(pid):
    process = processes.look_up(pid)
    return process is not None and process.resident_bytes > 0


def test_a_shell_outlives_the_thread_that_started_it(box):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(box.shell.run, "kept=yes").result()
    assert box.shell.run("sleep 0.1; echo $kept").output == "yes\n"


@local_only
def test_a_supervisor_killed_from_outside_is_our_failure(box):
    sleep = unique_sleep()
    box.shell.run(f"{sleep} &")
    assert eventually(lambda: running(sleep) == 1)
    family = processes.descendants(os.getpid())
    daemons = {each.pid for each in family if each.parent == os.getpid()}
    for supervisor in (each.pid for each in family if each.parent in daemons):
        os.kill(supervisor, 9)
    assert eventually(lambda: running(sleep) == 0)
    with pytest.raises(SandboxError, match="supervisor has gone"):
        box.shell.run("true")


@local_only
def test_grading_does_not_depend_on_the_jail_that_waits_for_it(box):
    box.shell.run("echo work > made; echo mine > $TMPDIR/left")
    if waiting := box.standby._jail:
        waiting.stop()
    box.seal()
    assert box.run("cat ../workspace/made $TMPDIR/left", 60).stdout == "work\n"


@local_only
def test_a_report_arrives_even_if_the_supervisor_left_a_message_unread(backend):
    with closing(Sandboxes(Runtime(backend))) as sandboxes, closing(sandboxes.open()) as box:
        box.layout.repair()
        with closing(sandboxes.setting.start(box.layout, "read; exit 7", "/")) as jail:
            family = processes.descendants(os.getpid())
            daemons = {each.pid for each in family if each.parent == os.getpid()}
            supervisors = [each.pid for each in family if each.parent in daemons]
            leaders = [each.pid for each in family if each.parent in supervisors]
            for pid in supervisors:
                os.kill(pid, signal.SIGSTOP)
            try:
                for _ in range(20):
                    jail._control.send(b".")
                jail._stdin.write(b"\n")
                assert eventually(lambda: not any(map(is_alive, leaders)))
            finally:
                for pid in supervisors:
                    os.kill(pid, signal.SIGCONT)
            assert eventually(lambda: jail.has_ended)
            time.sleep(0.1)
            assert jail.stop() == (7, "")


@local_only
def test_the_supervisors_of_a_burst_are_not_kept(box, backend):
    before = own_resources()[0]
    with closing(Sandboxes(Runtime(backend))) as sandboxes:
        burst = [sandboxes.open() for _ in range(4)]
        for each in burst:
            each.shell.run("true")
        assert len(own_resources()[0] - before) >= 8
        for each in burst:
            each.close()
        assert eventually(lambda: own_resources()[0] <= before)
    assert box.shell.run("echo back").output == "back\n"
