"""Where BFCL comes from: its wheel, which holds the tasks, their classes and the checker.

The wheel is unpacked and not installed, since it pins an old NumPy and needs much that the
multi-turn tasks do not.
"""

import zipfile
from pathlib import Path

from harness_gym.storage.downloads import Dataset

CATEGORIES = ("base", "miss_func", "miss_param", "long_context")
MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TwitterAPI": "posting_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
"""Each class, and the name of both its module and its file of tool schemas."""

_EVAL = "eval_checker/multi_turn_eval"
CODE = {
    "multi_turn_checker": f"{_EVAL}/multi_turn_checker.py",
    "multi_turn_utils": f"{_EVAL}/multi_turn_utils.py",
    "executable_backend_config": "constants/executable_backend_config.py",
    **{name: f"{_EVAL}/func_source_code/{name}.py" for name in (*MODULES.values(), "long_context")},
}


def tasks_file(category: str) -> str:
    return f"data/BFCL_v4_multi_turn_{category}.json"


def answers_file(category: str) -> str:
    return f"data/possible_answer/BFCL_v4_multi_turn_{category}.json"


def tools_file(class_name: str) -> str:
    return f"data/multi_turn_func_doc/{MODULES[class_name]}.json"


def _unpack(download: Path, folder: Path) -> None:
    data = [*map(tasks_file, CATEGORIES), *map(answers_file, CATEGORIES), *map(tools_file, MODULES)]
    with zipfile.ZipFile(download) as wheel:
        for name in (*CODE.values(), *data):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(wheel.read(f"bfcl_eval/{name}"))


DATASET = Dataset(
    name="bfcl",
    credit="800 multi-turn tasks of the Berkeley Function Calling Leaderboard (UC Berkeley; "
    "Apache-2.0), from bfcl-eval 2026.3.23",
    urls=[
        "https://files.pythonhosted.org/packages/ba/41/"
        "ed458527c770c50225b60bae3b0c3444b26804ee455fa2d8f187018d2cb2/"
        "bfcl_eval-2026.3.23-py3-none-any.whl"
    ],
    unpack=_unpack,
    digest="4074a27925a0969ae80a715d70fd017824d0b08b041901f1caff17ec0ab4e951",
)
CODE_DIGEST = "37566c0d5b862a2b73de0c49ad2c2dac72ebbf1f63b0951a31b9457d69a8f153"
