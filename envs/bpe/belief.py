"""Belief, a graph of what the policy has observed, and the rules by which a family fills it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from harness_gym.envs.bpe.wording import folded, keywords
from harness_space import ToolCall, ToolResult

MOST_EDGES = 48
MOST_NODES = 512
_NODES_SHOWN = 10
_EDGES_SHOWN = 6

Fact = TypeVar("Fact")


class Edge(NamedTuple):
    subject: str
    relation: str
    place: str
    step: int

    def __str__(self) -> str:
        return f"{self.subject} {self.relation} {self.place} (step {self.step})"


class Belief:
    """A subject has one edge. Both mappings run from the oldest news to the newest.

    `changes` goes up whenever something is learnt that was not already believed.
    """

    def __init__(self, landmark: str = "visited") -> None:
        self.nodes: dict[str, frozenset[str]] = {}
        self.edges: dict[str, Edge] = {}
        self.step = self.changes = 0
        self._landmark = landmark

    def flag(self, name: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        before = self.nodes.pop(name, None)
        self.nodes[name] = (before or frozenset()).difference(remove).union(add)
        self.changes += self.nodes[name] != before
        if len(self.nodes) > MOST_NODES:
            del self.nodes[next(iter(self.nodes))]

    def link(self, subject: str, relation: str, place: str) -> None:
        before = self.edges.pop(subject, None)
        self.edges[subject] = Edge(subject, relation, place, self.step)
        self.changes += before is None or (before.relation, before.place) != (relation, place)
        if len(self.edges) > MOST_EDGES:
            del self.edges[next(iter(self.edges))]

    def track(self, query: str) -> str:
        if not (query := folded(query)):
            return self.render()
        nodes = [name for name in self.nodes if query in folded(name)]
        edges = [
            edge
            for edge in self.edges.values()
            if query in folded(edge.subject) or query in folded(edge.place)
        ]
        if nodes or edges:
            return self._listing(nodes[-MOST_EDGES:], edges)
        landmarks = [name for name, flags in self.nodes.items() if self._landmark in flags]
        so_far = ", ".join(landmarks[-MOST_EDGES:]) or "none"
        return f"Nothing seen so far matches. Already {self._landmark}: {so_far}."

    def render(self, focus: Iterable[str] = ()) -> str:
        """What matches a word of `focus` comes first, and then the newest."""
        words = keywords(" ".join(focus))

        def chosen(facts: list[Fact], names: Callable[[Fact], str], count: int) -> list[Fact]:
            def is_aside(fact: Fact) -> bool:
                text = names(fact).lower()
                return not any(word in text for word in words)

            newest_first = facts[::-1]
            return sorted(newest_first, key=is_aside)[:count]

        nodes = chosen(list(self.nodes), str, _NODES_SHOWN)
        edges = chosen(list(self.edges.values()), lambda e: f"{e.subject} {e.place}", _EDGES_SHOWN)
        return self._listing(nodes, edges) if nodes or edges else "Nothing has been seen yet."

    def _listing(self, nodes: list[str], edges: list[Edge]) -> str:
        placed = {edge.subject for edge in edges}
        lines = [
            f"{name}: {', '.join(sorted(self.nodes[name])) or 'seen'}"
            for name in nodes
            if self.nodes[name] or name not in placed
        ]
        return "\n".join(["Seen so far:", *(f"- {line}" for line in (*lines, *edges))])


class Domain(Protocol):
    """One episode's rules, built from the task's text. They get only what the policy is shown.

    `start` is the first observation, where the task's text holds one. `finds` pairs a thing with
    where it was; those of won episodes become search priorities. `ends_with_answer` says that
    only the policy can tell when its work is done.
    """

    top_k: ClassVar[int]
    ends_with_answer: ClassVar[bool]
    objective: str
    start: str
    task_type: str
    belief: Belief
    finds: list[tuple[str, str]]

    def __init__(self, task: str) -> None: ...

    def action(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """A call as text that begins with its verb."""

    def is_rejected(self, result: ToolResult) -> bool:
        """Whether the world refused the action, which the reward counts as invalid."""

    def only_reads_side_file(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether a call does nothing but show a file that a harness saves, such as a summary."""

    def observe(self, call: ToolCall, result: ToolResult) -> None: ...


def call_text(tool: str, arguments: Mapping[str, Any]) -> str:
    """The same whatever the order of the arguments, which harnesses change."""
    return " ".join([tool, *(str(arguments[name]) for name in sorted(arguments))])
