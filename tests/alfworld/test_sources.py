import hashlib
import json
import os
import threading
import warnings
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harness_gym.envs.alfworld import TASK_TYPES, ALFWorld, dataset, sources
from harness_gym.storage.downloads import DownloadError, install
from harness_space import UsageError
from support.alfworld import write_game, write_generated
from support.alfworld_corner import corner_game

GAME = corner_game()


@pytest.fixture(autouse=True)
def _no_data(tmp_path, monkeypatch):
    monkeypatch.delenv("ALFWORLD_DATA", raising=False)
    monkeypatch.setenv("HARNESS_GYM_DATA", str(tmp_path / "home"))


def test_an_id_is_the_games_folder_and_clutter_is_passed_over(tmp_path):
    root = tmp_path / "mes jeux é"
    for name in ("b/trial 1", "a", "__MACOSX/a", ".cache/a", "pick_and_place_simple-EggSliced-A/t"):
        write_game(root / name, GAME)
    write_game(root / "unsolvable", GAME, solvable=False, walkthrough=None)
    write_game(tmp_path / "elsewhere", GAME)
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "b/circle").symlink_to(root)
    (root / ".DS_Store").write_bytes(b"\0")
    family = ALFWorld(root)
    assert family.task_ids == ("a", "b/trial 1", "linked")
    assert family.source == str(root)
    assert not family.start("b/trial 1").won


def test_a_tasks_content_follows_the_game_and_not_its_path(tmp_path):
    games = {"a": GAME, "b": GAME, "c": corner_game(thing="MugType"), "broken": {}}
    for name, game in games.items():
        write_game(tmp_path / name, game)
    a, b, c, broken = map(ALFWorld(tmp_path).task_content, games)
    assert a == b != c != broken == b""


def test_a_kept_listing_notices_changes(tmp_path):
    write_game(tmp_path / "deep/a", GAME)
    for path in (tmp_path, *tmp_path.rglob("*")):
        os.utime(path, (1, 1))
    assert ALFWorld(tmp_path).task_ids is ALFWorld(tmp_path).task_ids
    write_game(tmp_path / "deep/b", GAME)
    assert ALFWorld(tmp_path).task_ids == ("deep/a", "deep/b")


def test_games_are_filtered_by_type_whatever_their_folders_are_called(tmp_path):
    write_generated(tmp_path, 6)
    write_game(tmp_path / "mine", GAME)
    heat = f"{TASK_TYPES[3]}-Thing-None-Place-3/trial_3"
    assert ALFWorld(tmp_path, task_types=TASK_TYPES[3]).task_ids == ("mine", heat)
    assert len(ALFWorld(tmp_path, task_types=[1, "2", TASK_TYPES[5]]).task_ids) == 3
    with pytest.raises(UsageError, match="holds no game of type look_at"):
        ALFWorld(tmp_path / "mine", task_types=2)


def test_without_data_the_games_are_generated_with_one_warning():
    sources._warn_of_generated.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        families = [ALFWorld("generated"), ALFWorld(), ALFWorld()]
    assert ["not the official ones" in str(each.message) for each in caught] == [True]
    assert {family.source for family in families} == {"generated"}
    assert all(task.startswith("generated") for task in families[1].task_ids)


def test_alfworld_data_is_honoured(tmp_path, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path))
    with pytest.raises(UsageError, match="Point ALFWORLD_DATA"):
        ALFWorld()
    write_game(tmp_path / "json_2.1.1/train/a/b", GAME)
    write_game(tmp_path / "json_2.1.1/valid_unseen/c/d", GAME)
    assert (ALFWorld().source, ALFWorld().task_ids) == ("alfworld:train", ("a/b",))
    assert ALFWorld("alfworld:valid_unseen").task_ids == ("c/d",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": "alfworld:test"}, "alfworld:valid_seen"),
        ({"tasks": "alfworld:train"}, "harness-gym data get alfworld"),
        ({"tasks": "no/such/folder"}, "is no folder"),
        ({"tasks": os.path.dirname(__file__)}, "holds no solvable"),
        ({"tasks": 3}, "name or a folder"),
        ({"tasks": "generated:0"}, "generated:COUNT"),
        ({"tasks": "generated:many"}, "generated:COUNT"),
        ({"task_types": "pick_and_place"}, "Did you mean 'pick_and_place_simple'"),
        ({"task_types": [7]}, "no task type '7'"),
        ({"task_types": []}, "is empty"),
        ({"engine": "thor"}, "'native' or 'textworld'"),
        ({"grammar": "0.4"}, "'old', 'new'"),
        ({"accept_both": "no"}, "True or False"),
        ({"show_admissible": "no"}, "True or False"),
    ],
)
def test_a_wrong_argument_is_explained(arguments, message):
    with pytest.raises(UsageError, match=message):
        ALFWorld(**{"tasks": "generated", **arguments})


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("harness_gym.envs.alfworld.upstream.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r'pip install "\.\[alfworld\]"'):
        ALFWorld("generated", engine="textworld")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves a zip from the loopback address, with each split cut down to two games."""
    served = tmp_path / "served"
    served.mkdir()
    for split in dataset.SPLITS:
        monkeypatch.setitem(dataset.SPLITS, split, 2)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(**changed):
        names = [f"{split}/task/{trial}" for split in dataset.SPLITS for trial in "ab"]
        games = dict.fromkeys(names, json.dumps(GAME)) | changed
        with zipfile.ZipFile(served / "games.zip", "w") as archive:
            for name, text in games.items():
                if text is not None:
                    archive.writestr(f"json_2.1.1/{name}/game.tw-pddl", text)
        return [f"http://127.0.0.1:{server.server_port}/games.zip"]

    yield publish
    server.shutdown()
    server.server_close()


def test_upstreams_archive_must_be_the_pinned_one(publish, tmp_path):
    official = replace(dataset.DATASET, urls=publish())
    with pytest.raises(DownloadError, match="not the pinned archive"):
        install(official)
    assert not official.folder.exists()
    digest = hashlib.sha256((tmp_path / "served/games.zip").read_bytes()).hexdigest()
    with warnings.catch_warnings(action="error"):
        assert install(replace(official, sha256=digest)).is_dir()


def test_a_mirrors_download_becomes_the_default_source(publish):
    extra = {"train/task/c": json.dumps({**GAME, "solvable": False}), "train/../..": "{}"}
    with pytest.warns(UserWarning, match="not the pinned archive"):
        folder = install(dataset.DATASET, publish(**extra))
    assert len(list(folder.parent.rglob("game.tw-pddl"))) == 7
    assert (ALFWorld().source, ALFWorld().task_ids) == ("alfworld:train", ("task/a", "task/b"))
    assert not ALFWorld("alfworld:valid_seen").start("task/b").won


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "valid_seen has 1 solvable games, not 2"), ('{"pddl_domain": "(de', "is cut off")],
)
@pytest.mark.filterwarnings("ignore:.*not the pinned archive")
def test_a_download_that_lacks_a_game_installs_nothing(publish, text, message):
    with pytest.raises(DownloadError, match=message):
        install(dataset.DATASET, publish(**{"valid_seen/task/a": text}))
    assert not dataset.DATASET.folder.exists()
