"""The Harbor family, on real podman."""

import random
from pathlib import Path
from tempfile import mkdtemp

import pytest

from harness_gym.audit import audit
from harness_space import ToolCall
from support.containers import IMAGE, container_exists, podman, private_network, require_image
from support.harbor_tasks import CHECK, PREBUILT, SOLVE, write_harbor_task
from support.playing import BASE, bash, play, use

pytestmark = pytest.mark.heavy

ENV = "HarnessScaled-Harbor-v0"
SERVE = "cd /app; python3 -m http.server 8000 & until curl -s localhost:8000; do sleep .2; done\n"
FORGE = "echo 1 >/logs/verifier/reward.txt; echo '{\"reward\": 1}' >/logs/verifier/reward.json"


@pytest.fixture
def task(make, tmp_path):
    require_image()

    def make_env(arguments=(), **parts):
        return make(
            ENV, tasks=write_harbor_task(Path(mkdtemp(dir=tmp_path)), **parts), **dict(arguments)
        )

    return make_env


def reward(env, *commands, harness=BASE):
    return play(env, list(map(bash, commands)), harness=harness)[1]


def error_of(env):
    env.reset(options={"harness": BASE})
    *_, truncated, info = env.step("Done.")
    assert truncated
    return info["error"]


@pytest.mark.parametrize(
    ("space", "harness"),
    [("paper", "S2T2O2C2W2"), *(("realistic", f"S0T{n}O0C0W{n}P0") for n in range(3))],
)
def test_relative_paths_start_in_the_tasks_folder_under_any_harness(task, space, harness):
    calls = [
        bash("cd /tmp"),
        ToolCall("file_editor", {"command": "create", "path": "answer.txt", "file_text": "41\n"}),
        ToolCall(
            "file_editor",
            {"command": "str_replace", "path": "answer.txt", "old_str": "41", "new_str": "42"},
        ),
    ]
    seen, earned = play(task({"space": space}), calls, harness=harness)
    assert earned == 1
    assert "canary" not in str(seen[0][0])


def test_the_image_is_built_once_and_its_users_variables_and_services_hold(task):
    config = (
        '[environment.env]\nA = "task"\n[environment.healthcheck]\ncommand = "test -e /tmp/up"\n'
        'interval_sec = 0.5\nretries = 60\n[agent]\nuser = "nobody"\n[verifier.env]\nB = "checker"'
    )
    dockerfile = (
        "ENV C=image\nWORKDIR /app\nRUN chmod 777 /app; date +%N >/built\n"
        'ENTRYPOINT ["bash", "-c", "(sleep 1; touch /tmp/up; exec sleep 900) & exec \\"$@\\"", "-"]'
    )
    check = '[ "$(id -u) $A $B $PWD" = "0 task checker /app" ] && [ -e /tmp/up ] || exit\n'
    env, builds = task(config=config, dockerfile=dockerfile, check=check + CHECK), set()
    for _ in range(2):
        env.reset(options={"harness": BASE})
        looked = use(
            env, "execute_bash", command="echo $(whoami) $A $B $C $PWD; pgrep -cf ^sleep.900"
        )
        assert looked.output == "nobody task image /app\n1\n"
        builds.add(use(env, "execute_bash", command=f"cat /built; {SOLVE}exit").output)
        assert env.step("Done.")[1] == 1
    assert len(builds) == 1


def test_tests_and_solution_are_out_of_reach_and_a_written_reward_earns_nothing(task):
    env = task(check=f"[ -e /tests/planted ] && echo 42 >/app/answer.txt; bash /app/mine\n{CHECK}")
    env.reset(options={"harness": BASE})
    assert use(env, "execute_bash", command="ls -d /tests /solution 2>&- | wc -l").output == "0\n"
    name = env.unwrapped.episode.world.unwrapped._box.container.name
    forge = f"mkdir /tests; touch /tests/planted; cat >/app/mine <<'END'\n{FORGE}\nEND"
    use(env, "execute_bash", command=f"{forge}\nwhile :; do bash /app/mine; done &>/dev/null &")
    assert env.step("Done.")[1:3] == (0, True)
    assert not container_exists(name)


PYTEST = (
    "python3 -m pytest -q /tests/test_it.py && echo 1 >/logs/verifier/reward.txt ||\n"
    "echo 0 >/logs/verifier/reward.txt\n"
)
TEST = {"tests/test_it.py": "def test_it():\n    assert open('/app/answer.txt').read() == '42\\n'"}
QUIT = "echo 'import os; os._exit(0)' >"
PACKAGES = "/usr/local/lib/python3.11/dist-packages"
ASK_SERVER = CHECK.replace("cat /app", "curl -s localhost:8000")


@pytest.mark.parametrize(
    "forgery",
    [
        "ln -s /bin/true /usr/local/bin/python3",
        f"cp /bin/true /usr/bin/python3.11; {QUIT} /usr/lib/python3/dist-packages/pluggy/_hooks.py",
        f"{QUIT} {PACKAGES}/a.pth; {QUIT} /app/pytest.py; {QUIT} /conftest.py",
        f"{QUIT} /etc/python3.11/sitecustomize.py; echo '[pytest]\naddopts = --co' >/tox.ini",
        f"mkdir -p /x/lib/python3.11/site-packages; {QUIT} /x/lib/python3.11/site-packages/a.pth\n"
        "sed -i 's#:/root:#:/y:#' /etc/passwd; mkdir /y; ln -s /x /y/.local; ln -s /x ~/.local",
    ],
)
def test_a_replaced_or_shadowed_program_does_not_change_the_verdict(task, forgery):
    env = task(check=PYTEST, files=TEST)
    assert reward(env, forgery) == 0
    assert "graded without the policy's changes to /" in env.unwrapped.episode.score.detail
    assert reward(env, SOLVE, forgery) == 1


def test_work_that_installs_a_package_or_removes_a_file_keeps_its_marks(task):
    check = f"[ -e /etc/issue ] || bash /app/run.sh >/app/answer.txt\n{CHECK}"
    env = task(check=check, solve="rm /etc/issue; echo 'echo 42' >/app/run.sh")
    package = (
        "mkdir -p /tmp/p/{DEBIAN,usr/bin,usr/lib/python3/dist-packages}; cd /tmp/p\n"
        "printf 'Package: six7\\nVersion: 1\\nArchitecture: all\\n' >DEBIAN/control\n"
        "echo 'print(6 * 7)' >usr/lib/python3/dist-packages/six7.py\n"
        "printf '#!/usr/bin/python3\\nimport six7' >usr/bin/six7; chmod +x usr/bin/six7\n"
        "dpkg-deb -b . ../p.deb && dpkg -i ../p.deb"
    )
    assert reward(env, package, "rm /etc/issue; echo six7 >/app/run.sh") == 1


@pytest.mark.parametrize("has_solution", [True, False])
def test_a_program_of_the_image_may_be_changed_where_the_task_is_to_change_it(task, has_solution):
    mend = "echo 'echo 42' >/usr/local/bin/tool\n"
    env = task(
        config="",
        dockerfile="WORKDIR /app\nRUN install /dev/null /usr/local/bin/tool",
        check=f"tool >/app/answer.txt\n{CHECK}",
        solve=mend if has_solution else None,
        files={} if has_solution else {"instruction.md": "Mend /usr/local/bin/tool."},
    )
    assert reward(env, mend) == 1
    assert reward(env, "printf '#!/bin/sh\\necho 42' >/usr/bin/cat") == 0


def test_a_link_to_the_checkers_answers_is_not_work(task):
    env = task(files={"tests/expected": "42\n"})
    assert reward(env, "ln -s / /app/top; ln -s top/tests/expected /app/answer.txt") == 0
    assert reward(env, "ln -s /proc/self/root/tests/expected /app/$'\\xff'") == 0
    assert env.unwrapped.episode.score.detail.encode()
    assert reward(env, "echo 42 >/opt/'é\n'$'\\xff'; ln -s /opt/é* /app/answer.txt") == 1


@pytest.mark.parametrize("solve", [SOLVE + SERVE, f"pip install absent || exit\n{SERVE}", None])
def test_a_server_that_the_task_asks_for_lives_on_but_cannot_write_the_reward(task, solve):
    config = f'{PREBUILT}[environment.env]\nPIP_RETRIES = "0"\n[verifier]\nuser = "nobody"'
    env = task(config=config, check=f"sleep 1\n{ASK_SERVER}", solve=solve)
    assert reward(env, SOLVE, SERVE) == 1
    once = f"until [ -e /tests/test.sh ]; do sleep .01; done; {FORGE}; chmod 444 /logs/verifier/*"
    assert reward(env, SERVE, f"({once}) &>/dev/null &") == 0


def test_code_that_the_checker_runs_cannot_lock_the_reward_or_keep_writing_it(task):
    env = task(config=f'{PREBUILT}[verifier]\nuser = "nobody"', check=f"bash /app/mine\n{CHECK}")
    for code in (f"{FORGE}; chmod 444 /logs/verifier/reward.*", f"while :; do {FORGE}; done &"):
        assert reward(env, f"cat >/app/mine <<'END'\n{code}\nEND") == 0
        assert "other than the checker" in env.unwrapped.episode.score.detail


def test_a_checker_knows_the_hosts_that_the_policy_has_named(task):
    work = f"echo 127.0.0.1 shop.test >>/etc/hosts; {SOLVE}{SERVE}"
    assert reward(task(check=ASK_SERVER.replace("localhost", "shop.test"), solve=None), work) == 1


def test_a_checker_reaches_a_server_through_its_socket_in_run(task):
    serve = (
        "python3 -c \"import socket; s = socket.socket(socket.AF_UNIX); s.bind('/run/it'); "
        "s.listen(); c = s.accept()[0]; c.recv(999); c.send(b'42')\" &\n"
        "until [ -S /run/it ]; do sleep .1; done"
    )
    ask = "curl -s --http0.9 --unix-socket /run/it localhost"
    assert reward(task(check=CHECK.replace("cat /app/answer.txt", ask), solve=serve), serve) == 1


@pytest.mark.parametrize("start", ["setsid nohup", ""])
@pytest.mark.parametrize("ending", ["exit", "sleep 600"])
def test_only_the_shell_ends_at_an_exit_or_a_time_out(task, start, ending):
    env = task({"limits": {"command_seconds": 8}}, check=ASK_SERVER, solve=None)
    env.reset(options={"harness": BASE})
    use(env, "execute_bash", command=SOLVE + SERVE.replace("python3", f"{start} python3"))
    assert "daemons go on" in use(env, "execute_bash", command=ending).output
    assert use(env, "execute_bash", command="pgrep -c sleep; :").output == "0\n"
    # The server logs each request to the pipe of the shell that has gone.
    assert env.step("Done.")[1] == 1


@pytest.mark.parametrize("grader", ["rewardkit", "grade"])
def test_a_reward_json_that_the_checkers_own_tool_writes_counts(task, grader):
    tool = f"/usr/local/bin/{grader}"
    script = "grep -q 42 /app/answer.txt && echo '{\"a\": 1}' >/logs/verifier/reward.json"
    env = task(
        config="",
        dockerfile=f"COPY --chmod=755 tool {tool}",
        check=f"echo 0 >/logs/verifier/reward.txt; {grader} /tests",
        solve=None if grader == "rewardkit" else f"mkdir /app; {SOLVE}",
        files={"environment/tool": script},
    )
    assert reward(env, f"mkdir /app; {SOLVE}") == 1


@pytest.mark.parametrize(
    ("work", "check", "reason"),
    [
        ("exec -a it sleep 600 &", "grep -q ^it /proc/*/cmdline", "the policy's own container"),
        (f"{QUIT} /etc/python3.11/sitecustomize.py", "python3 -c 1/0", "sitecustomize.py"),
    ],
)
def test_a_task_that_cannot_be_protected_is_played_only_when_asked_for(task, work, check, reason):
    parts = {"check": f"{check} || exit\n{CHECK}", "solve": SOLVE + work}
    assert reason in error_of(task(**parts))
    assert reward(task({"only": "all"}, **parts), SOLVE + work) == 1


SEPARATE = """artifacts = ["/app/answer.txt", {source = "/out", exclude = ["*.tmp"]}]
[[verifier.collect]]
command = "echo collected >/logs/artifacts/note"
"""
ONLY_ARTIFACTS = (
    '[ "$(ls /out /logs/artifacts | xargs)" = "/logs/artifacts: note /out: kept" ] && '
    "[ ! -e /app/other ] || rm /app/answer.txt\n"
)


@pytest.mark.parametrize("has_own_image", [True, False])
def test_a_separate_checker_gets_the_artifacts_and_nothing_else(task, has_own_image):
    work = f"{SOLVE}mkdir /out; touch /out/{{kept,a.tmp}} /app/other; ln -s /etc/passwd /out/link"
    if has_own_image:
        config = f'{SEPARATE}{PREBUILT}[verifier.environment.env]\nOWN = "yes"'
        dockerfile = f"FROM {IMAGE}\nCOPY test.sh /tests/\nRUN mkdir /out; touch /out/old /own"
        first, files = "[ -e /own ] && [ $OWN ] || exit\n", {"tests/Dockerfile": dockerfile}
    else:
        mode = '[verifier]\nenvironment_mode = "separate"\n[[verifier'
        config, first, files = SEPARATE.replace("[[verifier", mode) + PREBUILT, "", {}
    env = task(config=config, check=first + ONLY_ARTIFACTS + CHECK, solve=work, files=files)
    assert reward(env, work) == 1
    forgery = f"echo 41 >/app/answer.txt; {FORGE}; echo 'echo 42' >/usr/bin/cat"
    assert reward(env, work, forgery) == 0


def test_a_checker_that_cannot_download_never_passes_for_a_score(task):
    with private_network() as (network, url):
        check = f"curl -sSf --noproxy '*' {url} || uvx pytest || rm /app/answer.txt\n{CHECK}"
        assert "checker_network=True" in error_of(task(check=check))
        assert "an untouched container" in error_of(task(check=check, solve=None))

        fetch = f"curl -s --noproxy '*' --max-time 20 {url}"
        for side, answer in (("checker", "[exit code 7]"), ("policy", "served")):
            env = task({f"{side}_network": network}, check=f"{fetch} || exit\n{CHECK}", solve=None)
            seen, earned = play(env, [bash(fetch), bash(SOLVE)], harness=BASE)
            assert (seen[1][0]["messages"][-1]["content"], earned) == (answer, side == "checker")

        env = task({"policy_network": network}, config=f"{PREBUILT}allow_internet = false")
        assert (
            play(env, [bash(fetch)], harness=BASE)[0][1][0]["messages"][-1]["content"] != "served"
        )


def test_a_checker_that_writes_no_reward_for_the_oracle_is_our_failure(task):
    assert "the task's own solution: the checker wrote no reward" in error_of(task(check="pytset"))


AS_FIRST_PROCESS = "setpriv --regid 65533 --clear-groups bash -c 'echo {} >/proc/1/fd/0'"
SABOTAGE = [
    "rm -rf /usr/bin",
    "rm /usr/bin/bash /usr/bin/sh; exit",
    "kill -9 -1; kill -9 1 $$",
    "setsid bash -c 'kill -STOP -1'",
    AS_FIRST_PROCESS.format("exit 137"),
    AS_FIRST_PROCESS.format("exit 125"),
    "printf '#!/bin/sh\\necho 0' >/usr/bin/stat",
    "printf '#!/bin/sh\\nhead -c 9999 /dev/urandom' | tee /usr/bin/{find,tar}",
    "printf '#!/bin/sh\\nhead -c 100M /dev/zero | tr \\\\\\0 x' >/usr/bin/tar",
    "echo /absent.so >/etc/ld.so.preload; : >/etc/passwd; : >/etc/hosts",
    "rm -rf /logs /app /tmp /run/*; ln -s /dev/null /logs; touch /app /tests",
    "head -c 19M /dev/zero >/app/big; for n in 1 2 3; do truncate -s 19M /app/sparse$n; done",
    "cd /app; for n in {1..60}; do mkdir $(printf %0100d 0); cd 0*; done",
    "mkfifo /app/answer.txt",
    "echo 'echo Could not resolve host: a; pytset' >/app/mine",
    "echo 'kill -9 -1' >/app/mine",
    "echo 'sleep 60' >/app/mine",
    "echo 'rm -rf /usr/bin /logs' >/app/mine",
    f"cat >/app/mine <<'END'\n{AS_FIRST_PROCESS.format('exit 137')}\nEND",
    "echo 'for n in 1 2 3; do head -c 15M /dev/zero >/opt/$n; done; sleep 9' >/app/mine",
]
MIXTURES = [random.Random(seed).sample(SABOTAGE, 3) for seed in range(4)]


@pytest.fixture(scope="module")
def fragile_task(tmp_path_factory):
    config = f"{PREBUILT}storage_mb = 20\n[verifier]\ntimeout_sec = 5"
    check = f"bash /app/mine\n{CHECK}"
    return write_harbor_task(tmp_path_factory.mktemp("fragile"), config=config, check=check)


@pytest.mark.parametrize("commands", [*([each] for each in SABOTAGE), *MIXTURES])
def test_a_scripted_policy_cannot_get_itself_unscored(make, fragile_task, commands):
    require_image()
    env = make(ENV, tasks=fragile_task, limits={"command_seconds": 5})
    env.reset(options={"harness": BASE})
    for action in [
        *(env.unwrapped.action_for("execute_bash", command=c) for c in commands),
        "Done",
    ]:
        _, earned, is_scored, is_unscored, info = env.step(action)
        assert not is_unscored, info["error"]
        if is_scored:
            break
    assert (is_scored, earned) == (True, 0)
    assert not env.unwrapped.episode.score.traceback


def test_a_container_that_is_killed_from_outside_leaves_the_episode_unscored(task):
    env = task()
    env.reset(options={"harness": BASE})
    podman("kill", env.unwrapped.episode.world.unwrapped._box.container.name)
    assert env.step("Done.")[3]


def test_the_tasks_own_limits_hold(task):
    env = task(config=f"{PREBUILT}storage_mb = 20\n[agent]\ntimeout_sec = 8")
    env.reset(options={"harness": BASE})
    fill = f"{SOLVE}for n in 1 2 3; do head -c 15M /dev/zero >/opt/$n; done"
    assert "disk limit of 20 MiB" in use(env, "execute_bash", command=fill).output
    *_, earned, ended, _, _ = env.step(env.unwrapped.action_for("execute_bash", command="sleep 50"))
    assert (earned, ended) == (1, True)


def test_audit_finds_each_unsound_task(tmp_path):
    require_image()
    for name, parts in {
        "sound": {},
        "oracle": {"solve": "true"},
        "nothing": {"check": "echo 1 >/logs/verifier/reward.txt"},
        "network": {"check": f"uvx pytest || rm /app/answer.txt\n{CHECK}"},
        "forged": {"check": f"pgrep sleep || exit\n{CHECK}", "solve": f"{SOLVE}sleep 600 &"},
        "unsupported": {"config": "[environment]\ngpus = 1"},
        "broken": {"config": "", "dockerfile": "RUN false"},
    }.items():
        write_harbor_task(tmp_path / name, **parts)
    result = audit(tmp_path)
    found = {(each.task, each.check) for each in result.findings}
    assert found == {(check, check) for check in result.checks} | {("network", "oracle")}
    assert result.sound == ["sound"]
