"""The Harbor family, on real podman."""

from pathlib import Path
from tempfile import mkdtemp

import pytest

from harness_gym.audit import audit
from harness_space import ToolCall
from support.containers import container_exists, podman, private_network, require_image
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
    check = '[ "$(id -u) $A $B $PWD" = "0 task checker /app" ] && pgrep -f "sleep 900" || exit\n'
    env, builds = task(config=config, dockerfile=dockerfile, check=check + CHECK), set()
    for _ in range(2):
        env.reset(options={"harness": BASE})
        looked = use(env, "execute_bash", command="echo $(whoami) $A $B $C $PWD; ls /tmp/up")
        assert looked.output == "nobody task image /app\n/tmp/up\n"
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


@pytest.mark.parametrize("solve", [SOLVE + SERVE, None])
def test_a_server_that_the_task_asks_for_lives_on_but_cannot_write_the_reward(task, solve):
    env = task(check=CHECK.replace("cat /app", "curl -s localhost:8000"), solve=solve)
    assert reward(env, SOLVE, SERVE) == 1
    assert reward(env, SERVE, f"while :; do {FORGE}; sleep .01; done &>/dev/null &") == 0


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


@pytest.mark.parametrize(
    "sabotage",
    [
        "rm -rf /usr/bin",
        "echo 'echo Could not resolve host: a' >/app/mine",
        "echo 'kill -9 -1' >/app/mine",
        "echo 'sleep 60' >/app/mine",
        "printf '#!/bin/sh\\necho 0' >/usr/bin/stat",
    ],
)
def test_a_policy_cannot_get_itself_unscored(task, sabotage):
    env = task(config=f"{PREBUILT}[verifier]\ntimeout_sec = 5", check=f"bash /app/mine\n{CHECK}")
    assert reward(env, sabotage) == 0
    assert env.unwrapped.episode.score.detail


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
        "unsupported": {"config": "[environment]\ngpus = 1"},
        "broken": {"config": "", "dockerfile": "RUN false"},
    }.items():
        write_harbor_task(tmp_path / name, **parts)
    result = audit(tmp_path)
    found = {(each.task, each.check) for each in result.findings}
    assert found == {(check, check) for check in result.checks} | {("network", "oracle")}
    assert result.sound == ["sound"]
