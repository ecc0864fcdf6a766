"""A hotel's front desk: three tools, and requests short enough to train on with a CPU."""

import re
from typing import Annotated

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.functions.family import FunctionFamily, TaskSet
from harness_gym.envs.functions.tasks import Task
from harness_gym.envs.functions.toolbox import Toolbox
from harness_gym.envs.functions.world import Hooks
from harness_space import ToolCall, UsageError
from harness_space.errors import suggestion
from harness_space.hashing import stable_hash

_SPLITS = ("train", "validation", "test")
_SIZES = {"train": 600, "validation": 120, "test": 120}
_REQUESTS = {
    ("book_room", "guest"): (
        ("Book a room for {}.", "{} would like to stay tonight.", "Reserve a room for {}."),
        "Alma Boris Carla Dario Edith Felix Greta Hugo Irene Jonas Karin Luis Mina Noah Olga "
        "Pablo Rosa Simon Tara Umar Vera Walter Yara Zoe Anton Bella Colin Dora Emma Frank",
    ),
    ("order_taxi", "destination"): (
        ("Order a taxi to {}.", "I need a ride to {}.", "Get me a cab to {}."),
        "Bath Derby Dover Exeter Leeds Luton Oxford Perth York Bristol Durham Chester Lincoln "
        "Norwich Preston Reading Windsor Cardiff Dundee Belfast Swansea Ipswich Bolton Brighton "
        "Glasgow Newport Salford Truro Wells Hull",
    ),
    ("get_price", "item"): (
        ("How much is the {}?", "What does the {} cost?", "Tell me the price of the {}."),
        "soup steak wine sauna laundry breakfast dinner parking massage salad pasta cake coffee "
        "towel robe umbrella bicycle lunch pizza juice cheese lobster tour gym map postcard "
        "blanket candle curry picnic",
    ),
}


def book_room(state: Task, guest: Annotated[str, "Who will stay."]) -> str:
    """Book a room."""
    return "Booked."


def order_taxi(state: Task, destination: Annotated[str, "Where it goes."]) -> str:
    """Order a taxi."""
    return "Ordered."


def get_price(state: Task, item: Annotated[str, "What is for sale."]) -> str:
    """Look up a price."""
    return str(state["price"]) if item.strip().lower() == state["value"] else "Not for sale."


def hotel(tasks: object = None, runtime: Runtime | None = None) -> FunctionFamily:
    """`tasks` is `hotel:train`, `hotel:validation` or `hotel:test`, or `hotel` for them all."""
    sources = {"hotel": _SPLITS} | {f"hotel:{split}": (split,) for split in _SPLITS}
    source = "hotel" if tasks is None else str(tasks)
    if source not in sources:
        raise UsageError(f"there are no hotel tasks {source!r}. {suggestion(source, sources)}")
    rows = [_task(split, n) for split in sources[source] for n in range(_SIZES[split])]
    hooks = Hooks(_score, dict, None, None, (), (), solution=_solution)
    toolbox = Toolbox([book_room, order_taxi, get_price], None)
    return TaskSet.of(source, rows, toolbox, hooks)(None, runtime or Runtime())


def _task(split: str, number: int) -> Task:
    """No guest, town or item is in two splits."""
    (tool, argument), (forms, words) = list(_REQUESTS.items())[number % len(_REQUESTS)]
    values = [
        word
        for place, word in enumerate(words.split())
        if split == ("train", "train", "train", "validation", "test")[place % 5]
    ]
    task_id = f"{split}-{number:03d}"
    value = values[stable_hash("value", task_id) % len(values)]
    return {
        "id": task_id,
        "prompt": forms[stable_hash("form", task_id) % len(forms)].format(value),
        "tool": tool,
        "argument": argument,
        "value": value,
        "price": 10 + stable_hash("price", task_id) % 90,
    }


def _score(task: Task, state: Task, answer: str, calls: list[ToolCall]) -> bool:
    """Looking up a price changes nothing, so it may be done any number of times."""
    made = [(c.tool, [str(value).strip().lower() for value in c.arguments.values()]) for c in calls]
    wanted = (task["tool"], [task["value"].lower()])
    changes = [call for call in made if call[0] != "get_price"]
    if task["tool"] != "get_price":
        return changes == [wanted]
    is_told = set(re.findall(r"\d+", answer)) == {str(task["price"])}
    return wanted in made and is_told and not changes


def _solution(task: Task) -> list[object]:
    answer = f"It costs {task['price']}." if task["tool"] == "get_price" else "Done."
    return [(task["tool"], {task["argument"]: task["value"]}), answer]
