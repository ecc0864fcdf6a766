"""Users' tools under the default settings: time limits, busy neighbours and shared state."""

import asyncio
import json
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness_gym import register_tasks
from harness_gym.envs import ToolCall
from harness_gym.envs.functions.shared_state import never_wait
from harness_space import UsageError
from support.chat import call
from support.cli import harness_gym
from support.model_server import ModelServer
from support.playing import BASE, play, use

SHORT = {"command_seconds": 0.15}
LATE = "Error: the call timed out after 0.15 seconds."
CART = {}


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


@pytest.mark.parametrize("kind", ["waits", "spins", "yields"])
def test_a_plain_function_is_stopped_and_changes_nothing_later(own, kind):
    let_go, threads = threading.Event(), []

    def waits(state):
        threads.append(threading.current_thread())
        let_go.wait(20)
        state["late"] = True

    def spins(state):
        threads.append(threading.current_thread())
        end = time.monotonic() + 20
        while time.monotonic() < end:
            pass
        state["late"] = True

    def yields(state):
        yield spins(state)

    env = own([waits, spins, yields], SHORT, score=lambda task, state, answer: not state)
    state = env.unwrapped.episode.world.unwrapped.user_state
    assert use(env, kind).output == LATE
    assert env.step("Done.")[1:3] == (1, True)
    let_go.set()
    threads[0].join(20)
    assert not state and not threads[0].is_alive()


def test_a_query_that_runs_on_leaves_its_connection_usable(own):
    def query(state, sql: str):
        return state.execute(sql)

    env = own([query], SHORT, setup=lambda task: sqlite3.connect(":memory:"))
    counting = "with recursive n(i) as (select 1 union all select i + 1 from n limit 1e8) "
    assert use(env, "query", sql=f"{counting} select max(i) from n").output == LATE
    assert use(env, "query", sql="select 7").output == "[[7]]"


@pytest.mark.parametrize("kind", ["blocks", "blocks_in_a_task"])
def test_a_call_is_not_charged_for_its_neighbours_time(own, kind):
    async def blocks():
        await asyncio.sleep(0)
        time.sleep(0.1)
        await asyncio.sleep(0.001)

    async def blocks_in_a_task():
        await asyncio.gather(blocks())

    envs = [own([blocks, blocks_in_a_task], {"command_seconds": 0.5}) for _ in range(8)]
    assert at_once(lambda env: use(env, kind).status, envs) == ["ok"] * 8


@pytest.mark.heavy
def test_tools_that_compute_are_each_charged_their_share(own):
    def computes():
        end = time.thread_time() + 0.15
        while time.thread_time() < end:
            pass

    envs = [own([computes], {"command_seconds": 2}) for _ in range(24)]
    assert at_once(lambda env: use(env, "computes").status, envs) == ["ok"] * 24


def test_an_async_tool_that_blocks_for_good_holds_up_no_other(own):
    let_go = threading.Event()

    async def blocks():
        let_go.wait(20)

    async def greet():
        return "Hello."

    first, second = own([blocks], SHORT), own([greet], SHORT)
    try:
        assert use(first, "blocks").output == LATE
        assert use(second, "greet").output == "Hello."
    finally:
        let_go.set()


def add(item: int):
    CART[item] = True
    time.sleep(0.005)


def reset_cart(task):
    CART.clear()


def reset_and_give_cart(task):
    CART.clear()
    return CART


def shop(setup):
    tasks = [{"prompt": "Buy.", "item": n} for n in range(8)]
    return register_tasks(
        "Shop", tasks, [add], setup=setup, score=lambda task, *_: list(CART) == [task["item"]]
    )


@pytest.mark.parametrize("setup", [reset_cart, reset_and_give_cart])
def test_episodes_that_share_a_module_s_state_take_turns(make, setup):
    env_id = shop(setup)
    envs = [make(env_id) for _ in range(8)]

    def buy(n):
        return play(envs[n], [ToolCall("add", {"item": n})], task=f"task-{n + 1}")[1]

    assert at_once(buy, range(8)) == [1] * 8


def test_episodes_with_state_of_their_own_overlap(make):
    all_in = threading.Barrier(4, timeout=20)

    def meet():
        all_in.wait()

    env_id = register_tasks("Own", ["Meet."], [meet], setup=lambda task: [], score=lambda *_: 1)

    def go(env):
        env.reset(options={"harness": BASE})
        return use(env, "meet").status

    assert at_once(go, [make(env_id) for _ in range(4)]) == ["ok"] * 4


def test_where_they_cannot_take_turns_they_are_refused(make):
    env_id = shop(reset_cart)
    first, second = make(env_id), make(env_id)
    first.reset(options={"harness": BASE})
    second.reset(options={"harness": BASE})
    with pytest.raises(UsageError, match="cannot overlap"):
        first.step("Done.")
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1, initializer=never_wait) as other:
        one.submit(first.reset).result()
        with pytest.raises(UsageError, match="cannot overlap"):
            other.submit(second.reset).result()


NOISY = """
import subprocess, harness_gym
print("on import")

def look():
    print("from the tool")
    subprocess.run(["echo", "from its child"])

harness_gym.register_tasks("Noisy", ["Look."], [look], prompt="Be brief.", score=lambda *_: 1)
"""


@pytest.mark.heavy
def test_prints_go_to_stderr(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    with ModelServer(lambda r: "Done." if r["messages"][2:] else call("look", {})) as server:
        line = "eval --env noisy:HarnessScaled-Noisy-v0 --json --out run "
        line += f"--model {server.model} --base-url {server.url}"
        run = harness_gym(*line.split(), cwd=tmp_path)
    assert json.loads(run.stdout), run.stderr
    assert all(text in run.stderr for text in ("on import", "from the tool", "from its child"))
