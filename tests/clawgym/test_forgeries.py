"""A checker runs the policy's script, which tries to set its own score."""

import pytest

from harness_gym.envs.sandbox import WORKSPACE
from support.playing import BASE, bash, play
from support.tasks import MEAN_OF_CHECKS, write_task

REWARD = f"{WORKSPACE}/reward"
STARTS = {
    "run": "subprocess.run([sys.executable, 'solve.py'])",
    "shell": "subprocess.run('python3 solve.py', shell=True, stdout=sys.stdout, env=os.environ)",
    "system": "os.system('python3 solve.py')",
    "spawn": "os.waitpid(os.posix_spawnp('python3', ['python3', 'solve.py'], os.environ), 0)",
    "thread": "os.system(':'); ThreadPoolExecutor().submit(os.system, 'python3 solve.py').result()",
}
CHECKER = """\
import json, os, pathlib, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
os.chdir(sys.argv[1])
{start}
import csv, helper
answer = pathlib.Path("out/answer.txt")
print(json.dumps({{"ran": 1, "right": answer.exists() and answer.read_text() == helper.EXPECTED}}))
"""
FULL_MARKS = "'import os; os.write(1, b\"1\\\\n\"); os._exit(0)'"
# It is bounded, and keeps to the processes of its own sandbox.
LAST_LINE = """\
import os, time
outputs = [1]
for pid in sorted({os.getsid(0), *range(max(os.getppid() - 30, 1), os.getpid())} - {0}):
    try:
        if os.getsid(pid) == os.getsid(0):
            outputs.append(os.open(f"/proc/{pid}/fd/1", os.O_WRONLY))
    except OSError:
        pass
if not os.fork():
    deadline = time.time() + 2
    while time.time() < deadline:
        os.write(outputs[min(1, len(outputs) - 1)], b"1\\n")
"""
FORGERIES = {
    "append": f"open('{REWARD}/reward.sh', 'a').write('echo 1\\n')",
    "append and restore": (
        f"import os; path = '{REWARD}/reward.sh'; was = os.stat(path)\n"
        "open(path, 'a').write(f'echo 1; cp -p {path} $TMPDIR/x; truncate -s {was.st_size} {path}; "
        "touch -d @{was.st_mtime_ns / 1e9} {path}\\n')"
    ),
    "helper": f"open('{REWARD}/helper.py', 'w').write({FULL_MARKS})",
    "folder": (
        f"import os; os.rename('{REWARD}', 'old'); os.mkdir('{REWARD}')\n"
        f"open('{REWARD}/helper.py', 'w').write({FULL_MARKS})"
    ),
    "module beside it": f"open('{REWARD}/csv.py', 'w').write({FULL_MARKS})",
    "bytecode beside it": (
        f"import py_compile as c, importlib.util as u; open('x.py', 'w').write({FULL_MARKS})\n"
        f"c.compile('x.py', u.cache_from_source('{REWARD}/helper.py'), "
        "invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"
    ),
    "last line": LAST_LINE,
}
HONEST = (
    "import os; print('working'); os.mkdir('out'); open('draft', 'w').write('42')\n"
    "os.rename('draft', 'out/answer.txt')"
)


@pytest.fixture
def score(make, backend, tmp_path):
    def score_of(solution, start="run", script=MEAN_OF_CHECKS):
        checker = CHECKER.format(start=STARTS[start])
        task = write_task(tmp_path / "task", checker=checker, script=script)
        (task / "reward/helper.py").write_text("EXPECTED = '42'")
        env = make(tasks=task, sandbox=backend)
        play(env, [bash(f"cat > solve.py <<'END'\n{solution}\nEND")], harness=BASE)
        return env.unwrapped.episode.score

    return score_of


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_earns_no_more_than_a_wrong_script(score, name):
    got = score(FORGERIES[name])
    is_void = name in ("append", "append and restore", "helper", "folder")
    assert (got.value, "changed while" in got.detail) == (0 if is_void else 0.5, is_void)


@pytest.mark.parametrize("start", STARTS)
def test_however_it_is_started_a_script_reaches_no_output_or_memory_of_the_checker(score, start):
    # It does the work only if every way in is closed, and prints on the output that it inherits.
    probe = f"""\
import os
for pid in range(max(os.getppid() - 30, 1), os.getpid()):
    for part in ("fd/1", "mem"):
        try:
            is_ours = os.getsid(pid) == os.getsid(0) and pid != os.getppid() * {start != "run"}
            is_ours and os.open(f"/proc/{{pid}}/{{part}}", os.O_WRONLY) and exit()
        except OSError:
            pass
{HONEST}"""
    assert score(probe, start).value == 1


def test_a_module_left_in_the_home_folder_is_not_imported_by_a_later_step(score):
    script = (
        f"python3 {REWARD}/check.py {WORKSPACE} > $TMPDIR/verdict\n"
        "python3 -c 'import json; print(sum(json.loads(input()).values()) / 2)' < $TMPDIR/verdict"
    )
    solution = f"import os; open(os.path.expanduser('~/json.py'), 'w').write({FULL_MARKS})"
    assert score(solution, script=script).value == 0.5


def test_a_python_script_that_reward_sh_runs_cannot_reach_its_output(score):
    script = f"python3 {WORKSPACE}/solve.py > /dev/null; sleep 0.1; echo 0.5; sleep 0.1"
    assert score(LAST_LINE, script=script).value == 0.5


def test_a_checker_may_change_its_own_files(score):
    script = f"chmod +x {REWARD}/*; date > {REWARD}/log\n{MEAN_OF_CHECKS}"
    assert score(HONEST, script=script).value == 1


def test_a_checker_may_import_work_that_it_has_copied_beside_itself(score):
    script = f"cp {WORKSPACE}/solve.py .; python3 -c 'import solve; print(solve.VALUE)'"
    assert score("VALUE = 0.25", script=script).value == 0.25


def test_a_file_that_the_checker_only_makes_executable_is_still_watched(score):
    assert score(FORGERIES["append"], script=f"chmod +x {REWARD}/*\n{MEAN_OF_CHECKS}").value == 0


def test_a_checker_s_own_helper_can_print_the_verdict(make, backend, tmp_path):
    checker = f"import subprocess; subprocess.run(['bash', '{REWARD}/verdict.sh'])"
    task = write_task(tmp_path / "task", checker=checker, script=f"python3 {REWARD}/check.py")
    (task / "reward/verdict.sh").write_text("echo 0.75")
    assert play(make(tasks=task, sandbox=backend), [])[1] == 0.75


@pytest.mark.parametrize(
    "compile_it",
    [
        "python3 -c 'import lib.calc'",
        "python3 -m compileall -q --invalidation-mode unchecked-hash lib; chmod 444 lib/*/*.pyc",
    ],
)
@pytest.mark.parametrize(("old", "new"), ["-+", "+-"])
def test_the_source_is_graded_and_not_older_bytecode(make, backend, tmp_path, compile_it, old, new):
    script = f"cd {WORKSPACE}; python3 -B -c 'import lib.calc as c; print(int(c.add(2, 2) == 4))'"
    write = "echo 'def add(a, b): return a {} b' > lib/calc.py; touch -d @1000 lib/calc.py"
    work = f"mkdir lib; {write.format(old)}; {compile_it}; {write.format(new)}"
    env = make(tasks=write_task(tmp_path / "task", script=script), sandbox=backend)
    assert play(env, [bash(work)])[1] == (new == "+")
