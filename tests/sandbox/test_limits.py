"""Conformance: limits hold. Each command is bounded, so it ends by itself if one does not."""

from support.processes import eventually, running, unique_sleep
from support.sandboxes import real_root, used_bytes

MIB = 2**20


def test_a_command_that_hangs_is_stopped_and_its_output_kept(open_box):
    box, sleep = open_box(command_seconds=1.5), unique_sleep()
    result = box.shell.run(f"echo started; trap '' TERM; {sleep}")
    assert result.output.startswith("started\n[stopped: it timed out after 1.5 s.")
    assert (result.exit_code, running(sleep)) == (124, 0)


def test_long_output_keeps_its_head_and_tail(box):
    output = box.shell.run("seq 200000; false").output
    assert 15_900 < len(output) <= 16_000
    head, count, tail = (
        output.replace("\n[... ", "|").replace(" characters omitted ...]\n", "|").split("|")
    )
    whole = "".join(f"{number}\n" for number in range(1, 200_001)) + "[exit code 1]"
    assert whole.startswith(head) and whole.endswith(tail)
    assert len(head) + int(count) + len(tail) == len(whole)


def test_a_flood_is_stopped(open_box):
    result = open_box(flood_bytes=MIB).shell.run("yes | head -c 50000000; echo finished")
    assert "it printed more than 1 MiB" in result.output
    assert "finished" not in result.output


def test_one_process_cannot_take_too_much_memory(open_box):
    box = open_box(memory_bytes=128 * MIB)
    assert "MemoryError" in box.shell.run_python("bytearray(300 * 2**20)").output
    assert box.shell.run_python("bytearray(30 * 2**20)").exit_code == 0


def test_many_processes_cannot_take_too_much_memory_together(open_box):
    hog = "python3 -c \"import time; kept = b'x' * 70 * 2**20; time.sleep(30)\" & "
    result = open_box(memory_bytes=128 * MIB).shell.run(hog * 3 + "wait")
    assert "over the memory limit of 128 MiB" in result.output


def test_memory_that_processes_share_counts_once(open_box):
    code = "import os, time; kept = b'x' * 50 * 2**20; os.fork(); os.fork(); time.sleep(1.2)"
    assert open_box(memory_bytes=128 * MIB).shell.run_python(code).exit_code == 0


def test_too_many_processes_are_stopped(open_box):
    box, sleep = open_box(processes=20), unique_sleep()
    result = box.shell.run(f"for n in $(seq 60); do setsid {sleep} & done; wait; sleep 30")
    assert "over the limit of 20 processes" in result.output
    assert running(sleep) == 0


def test_a_background_job_is_watched_between_commands(open_box):
    box, sleep = open_box(processes=20), unique_sleep()
    box.shell.run(f"mkfifo go; {sleep} & (cat go; for n in $(seq 60); do {sleep} & done) &")
    assert eventually(lambda: running(sleep) == 1)
    open(f"{real_root(box)}/workspace/go", "w").close()
    assert eventually(lambda: box.shell.program.has_ended)
    output = box.shell.run("echo next").output
    assert "next\n[before this call: stopped: it went over the limit of 20" in output


def test_one_file_cannot_pass_the_disk_limit(open_box):
    box = open_box(disk_bytes=4 * MIB)
    assert box.shell.run("truncate -s 20M big").exit_code
    assert box.shell.run("stat -c %s big").output == "0\n"


def test_many_files_are_trimmed_to_the_disk_limit_even_if_hidden(open_box):
    box = open_box(disk_bytes=4 * MIB)
    box.files.write("work.txt", "kept")
    fill = "mkdir -m 300 dark; for n in 1 2 3 4 5; do head -c 3M /dev/zero > dark/$n; done"
    assert "over the disk limit of 4 MiB" in box.shell.run(fill).output
    assert used_bytes(box) <= 4 * MIB
    assert box.shell.run("cat work.txt").output == "kept"


def test_the_disk_is_watched_while_a_command_runs(open_box):
    fill = "for n in 1 2 3; do head -c 3M /dev/zero > $n; done; sleep 30; echo finished"
    output = open_box(disk_bytes=4 * MIB).shell.run(fill).output
    assert "over the disk limit" in output
    assert "finished" not in output


def test_empty_files_and_endless_folders_count(open_box):
    box = open_box(disk_bytes=MIB)
    assert "over the disk limit" in box.shell.run("touch $(seq 600)").output
    box.shell.run("rm *")
    dig = "import os\nfor _ in range(300): os.mkdir('d' * 200); os.chdir('d' * 200)"
    assert "over the disk limit" in box.shell.run_python(dig).output
    assert used_bytes(box) <= MIB


def test_a_checker_is_held_to_the_disk_limit_and_inherits_no_scratch_file(open_box):
    box = open_box(disk_bytes=4 * MIB)
    box.shell.run("echo mine > /tmp/left; echo mine > $TMPDIR/left")
    box.seal()
    fill = "for n in 1 2 3; do head -c 3M /dev/zero > $n; done; sleep 30"
    checker = box.run(f"cat /tmp/left $TMPDIR/left; touch /tmp/x && cd /tmp; {fill}", 60)
    assert (checker.stdout, checker.stopped) == ("", "it went over the disk limit of 4 MiB")
