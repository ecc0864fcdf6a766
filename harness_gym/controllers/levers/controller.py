"""A controller of the levers, as it is trained, saved and used."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from harness_gym.controllers.files import save_controller
from harness_gym.controllers.levers.configuration import COUNT, LEVELS, STATIC, Levers
from harness_gym.controllers.levers.env import feature_count, subtype_part, task_features
from harness_gym.controllers.levers.memory import Example, Memory, checked_examples
from harness_gym.controllers.levers.prompt_levers import instructions
from harness_gym.controllers.levers.reward import Weights
from harness_gym.controllers.optimisers import Trial, make_optimiser
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage.json_files import validated
from harness_space.errors import UsageError, suggestion, whole_number


@dataclass(frozen=True)
class Decision:
    """`confidence` is wins / (episodes + 1), for these levers on tasks of this subtype."""

    levers: Levers
    probability: float
    confidence: float
    examples: tuple[str, ...] = ()
    by_person: bool = False

    @property
    def instructions(self) -> str:
        """Text for a system prompt: the style, the rule on tools, the budget and the examples."""
        return "\n\n".join(["\n".join(instructions(self.levers)), *self.examples])


class LeverController:
    """Chooses the six levers for a task, and learns from the rewards.

    While `holds_start` is set, it gives only `start` outside exploration. A decision with less than
    `min_confidence` goes to `ask_person`, which returns levers to use, or None to accept.

    Args:
        domain: The domain of the family's tasks.
        subtypes: The kinds of task in that family.
        optimiser: `"effects"`, `"random"`, `"bandit"`, `"reinforce"` or `"static"`.
        start: The levers to beat.
        warm: Whether the optimiser begins by favouring `start`.
        demonstrations: Examples to show in every episode.
        weights: Changes to the reward's weights.
        max_violations: Once so many episodes have broken a rule, it gives only `start`.
        seed: Sets the optimiser's random choices.
    """

    kind: ClassVar[str] = "levers"

    def __init__(
        self,
        domain: str,
        subtypes: Sequence[str],
        optimiser: str = "effects",
        *,
        start: Levers | str = STATIC,
        warm: bool = False,
        demonstrations: Iterable[Example] = (),
        weights: Weights | Mapping[str, float] | None = None,
        max_violations: int | None = None,
        seed: int = 0,
    ) -> None:
        self.domain, self.subtypes, self.name = domain, tuple(subtypes), optimiser
        self.start, self.warm, self.seed = Levers.of(start), warm, whole_number("seed", seed, 0)
        self.weights = Weights.of(weights)
        self.demonstrations, self.memory = checked_examples(demonstrations), Memory()
        if max_violations is not None:
            max_violations = whole_number("max_violations", max_violations, 1)
        self.max_violations, self.violations = max_violations, 0
        self.holds_start = False
        self.min_confidence = 0.0
        self.ask_person: Callable[[Decision], Levers | str | None] | None = None
        self.optimiser = make_optimiser(
            optimiser,
            LEVELS,
            start=self.start.index,
            warm=warm,
            best_reward=self.weights.best,
            seed=seed,
        )
        self._history: list[_Episode] = []
        self._played: Counter[object] = Counter()
        self._won: Counter[object] = Counter()

    @property
    def is_capped(self) -> bool:
        return self.max_violations is not None and self.violations >= self.max_violations

    def choose(self, request: str, *, subtype: str = "", resources: int = 0) -> Decision:
        """For a task of your own. `resources` counts its tools or documents."""
        if subtype and subtype not in self.subtypes:
            hint = suggestion(subtype, self.subtypes)
            raise UsageError(f"{self.domain} has no subtype {subtype!r}. {hint}")
        words, resources = len(request.split()), whole_number("resources", resources, 0)
        decision = self.decide(task_features(self.domain, self.subtypes, subtype, words, resources))
        recalled = self.memory.recall(decision.levers.memory_policy, "", request)
        examples = dict.fromkeys([*self.demonstrations, *recalled])
        return replace(decision, examples=tuple(map(str, examples)))

    def decide(self, features: Sequence[float], explore: bool = False) -> Decision:
        """For an env's observation."""
        features = self._checked(features)
        if explore and not self.is_capped:
            action, probability = self.optimiser.choose(features)
        else:
            action, probability = self.recommend(features), 1.0
        decision = Decision(Levers.of(action), probability, self._confidence(features, action))
        if self.ask_person is None or decision.confidence >= self.min_confidence:
            return decision
        if (chosen := self.ask_person(decision)) is None:
            return decision
        levers = Levers.of(chosen)
        return Decision(levers, 1.0, self._confidence(features, levers.index), by_person=True)

    def recommend(self, features: Sequence[float]) -> int:
        """The index of the levers that it would use, without asking anyone."""
        if self.is_capped or self.holds_start:
            return self.start.index
        return self.optimiser.recommend(self._checked(features))

    def learn(self, record: EpisodeRecord) -> None:
        """An unscored episode teaches nothing."""
        if record.reward is None:
            return
        self.memory.add(record)
        episode = _Episode(
            task=record.task,
            features=record.evidence["features"],
            action=Levers.of(record.harness).index,
            reward=record.reward,
            won=record.score == 1,
            complied=bool(record.terms["compliance"]),
        )
        self._take(episode)

    def save(self, path: str | os.PathLike[str]) -> Path:
        return save_controller(self, path)

    def to_dict(self) -> dict[str, Any]:
        """An optimiser's state follows from its episodes, so those are what is kept."""
        return {
            "domain": self.domain,
            "subtypes": list(self.subtypes),
            "optimiser": self.name,
            "start": self.start.name,
            "warm": self.warm,
            "seed": self.seed,
            "weights": dict(self.weights),
            "max_violations": self.max_violations,
            "holds_start": self.holds_start,
            "demonstrations": [asdict(each) for each in self.demonstrations],
            "memory": [asdict(each) for each in self.memory.examples],
            "history": [each.model_dump(mode="json") for each in self._history],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "LeverController":
        stored = dict(validated(data, _Stored))
        memory, history, holds = (stored.pop(key) for key in ("memory", "history", "holds_start"))
        controller = cls(**stored)
        controller.memory, controller.holds_start = Memory(memory), holds
        for episode in history:
            controller._take(episode)
        controller.optimiser.skip_to(len(history))
        return controller

    def _take(self, episode: "_Episode") -> None:
        features = self._checked(episode.features)
        self.optimiser.learn(Trial(episode.task, features, episode.action, episode.reward))
        self._history.append(episode)
        self.violations += not episode.complied
        # The second key is for tasks whose subtype is not known.
        for key in ((subtype_part(features), episode.action), episode.action):
            self._played[key] += 1
            self._won[key] += episode.won

    def _confidence(self, features: Sequence[float], action: int) -> float:
        subtype = subtype_part(features)
        key = (subtype, action) if any(subtype) else action
        return self._won[key] / (self._played[key] + 1)

    def _checked(self, features: Sequence[float]) -> tuple[float, ...]:
        if len(features) != feature_count(self.subtypes) or features[0] != 1:
            raise UsageError(f"these are not the features of a task of {self.domain}")
        return tuple(map(float, features))


class _Episode(BaseModel):
    task: str
    features: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    action: int = Field(ge=0, lt=COUNT)
    reward: float = Field(gt=-1e12, lt=1e12)
    won: bool
    complied: bool


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    domain: str
    subtypes: list[str] = Field(max_length=1000)
    optimiser: str
    start: str
    warm: bool
    seed: int
    weights: dict[str, float]
    max_violations: int | None
    holds_start: bool
    demonstrations: list[Example]
    memory: list[Example]
    history: list[_Episode]
