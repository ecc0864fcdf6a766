"""Any world, with the scratchpad's tools beside its own and the cost-aware reward."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness_gym.envs.bpe import reward, tools
from harness_gym.envs.bpe.bank import SkillBank
from harness_gym.envs.bpe.belief import Domain, call_text
from harness_gym.envs.bpe.evidence import KEY, VERBS, Calls, Evidence
from harness_gym.envs.bpe.options import Options
from harness_gym.envs.bpe.scratchpad import Scratchpad
from harness_gym.envs.bpe.wording import one_line
from harness_gym.envs.core.failures import score_or_zero
from harness_gym.envs.core.family import Ending, Score, World, WorldWrapper
from harness_space import ToolCall, ToolResult, ToolSpec
from harness_space.steps import CallLog, Step
from harness_space.text import clip

_RAN = ("ok", "failed")
_ACTION_CHARS = 200


class ScratchpadWorld(WorldWrapper):
    def __init__(
        self,
        world: World,
        rules: type[Domain],
        bank: SkillBank,
        update: int,
        options: Options,
        output_chars: int,
    ) -> None:
        self._update, self._options = update, options
        self._output_chars = output_chars
        self.domain = rules(world.briefing.task)
        self.scratchpad = Scratchpad(self.domain, bank, options)
        offered = tools.STORES if options.mode == "inline" else {}
        self._is_on = {tool.name: getattr(options, store) for tool, store in offered.items()}
        self._specs = [tool if self._is_on[tool.name] else tools.OFF[tool] for tool in offered]
        super().__init__(world)
        self._calls = {verb: Calls() for verb in VERBS}
        self._attempts = self._rejected = 0
        self._observation, self._feedback = self.domain.start, ""
        self._evidence: dict[str, Any] = {}

    def offered(self, tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
        return (*tools, *self._specs)

    def call(self, call: ToolCall) -> ToolResult:
        if call.tool in self._is_on:
            return self._use_scratchpad(call.tool, call.arguments.get("text", ""))
        result = self.world.call(call)
        if not result.missing:
            self._rejected += self.domain.is_rejected(result)
            shown = clip(result.output, self._output_chars)
            self.scratchpad.observe(call, replace(result, output=shown))
            self._observation, self._feedback = shown.strip() or "(no output)", ""
        return result

    def malformed(self, log: CallLog) -> ToolResult | None:
        if log.tool in self._is_on:
            return self._count(log.tool, log.output, executed=False)
        self._feedback = log.output
        return self.world.malformed(log)

    def panel(self) -> str:
        return self.scratchpad.everything() if self._options.mode == "always_on" else ""

    def views(self) -> dict[str, Any]:
        kept = (self.scratchpad.plan_shown, self.scratchpad.hints_shown)
        parts = [*(view for view in kept if view not in self._feedback), self._feedback]
        return {
            "objective": self.domain.objective,
            "observation": self._observation,
            "admissible": self.world.info().get("admissible_commands", []),
            "workspace": "\n".join(filter(None, [*parts, self.panel()])),
        }

    def score(self, ending: Ending) -> Score:
        """Every call is a step, so that putting several in one message saves nothing."""
        work = replace(ending, steps=self._without_scratchpad(ending))
        plain = score_or_zero(lambda: self.world.score(work), self.unscored_on)
        logs = [log for step in ending.steps for log in step.calls if self._is_a_step(log)]
        steps = len(logs) + (ending.reason == "answer")
        self._keep_evidence(logs, plain.value, steps)
        options = self._options
        if not options.cost_aware:
            return plain
        actions = list(map(self._action, logs))
        # Outside `inline`, "recall ..." is a command like any other and earns no coverage.
        counted = actions
        if options.diversity == "bpe_coverage":
            counted = [log.tool for log in logs if log.tool in self._is_on]
        refused = sum(
            log.status not in _RAN or (log.status == "failed" and log.tool in self._is_on)
            for log in logs
        )
        weight = options.constant_weight
        if weight is None:
            weight = reward.diversity_weight(self._update, options.anneal_updates)
        diversity = reward.diversity_of(counted, options.diversity)
        repeats, invalid = reward.repeats_in(actions), refused + self._rejected
        # The paper's policy cannot stop early. Where ours can, stopping must never pay.
        if not reward.is_won(plain.value):
            if self.domain.ends_with_answer:
                diversity = repeats = invalid = 0
            elif ending.reason != "max_turns":
                idle = max(0, options.max_turns - len(logs))
                diversity, repeats, invalid = 0, repeats + idle, invalid + idle
        terms = reward.reward_terms(
            score=plain.value,
            steps=steps,
            max_turns=options.max_turns,
            diversity=diversity,
            weight=weight,
            repeats=repeats,
            invalid=invalid,
        )
        return replace(plain, reward=math.fsum(terms.values()), terms=terms)

    def evidence(self) -> dict[str, Any]:
        return {**self.world.evidence(), **self._evidence}

    def _use_scratchpad(self, verb: str, text: str) -> ToolResult:
        most = self._options.max_meta_actions
        if not self._is_on[verb]:
            return self._count(verb, tools.SWITCHED_OFF, executed=False)
        if most is not None and self._attempts >= most:
            refusal = f"Refused: a task allows {most} calls of this kind, and they are used up."
            return self._count(verb, refusal, executed=False)
        return self._count(verb, getattr(self.scratchpad, verb)(text), executed=True)

    def _count(self, verb: str, output: str, executed: bool) -> ToolResult:
        self._attempts += 1
        calls = self._calls[verb]
        calls.attempted += 1
        calls.executed += executed
        calls.failed += not executed
        self._feedback = output
        is_free = self._attempts <= self._options.free_calls
        return ToolResult(output, int(not executed), free=is_free)

    def _is_a_step(self, log: CallLog) -> bool:
        """What one harness saves to a side file, another shows in the prompt for nothing."""
        if log.status in _RAN:
            return not self.domain.only_reads_side_file(log.tool, log.arguments)
        return log.status != "not_run"

    def _action(self, log: CallLog) -> str:
        """Empty for a distractor, just as for the same call under a harness that lacks it."""
        if log.tool in self._is_on:
            return call_text(log.tool, log.arguments)
        return self.domain.action(log.tool, log.arguments) if log.tool else ""

    def _without_scratchpad(self, ending: Ending) -> list[Step]:
        """A checker that reads the transcript must not take a recalled skill for work done."""
        steps = []
        for step in ending.steps:
            calls = [log for log in step.calls if log.tool not in self._is_on]
            if calls or not step.calls:
                steps.append(replace(step, calls=calls))
        return steps

    def _keep_evidence(self, logs: list[CallLog], score: float, steps: int) -> None:
        domain = self.domain
        ran = [log for log in logs if log.status in _RAN and log.tool not in self._is_on]
        evidence = Evidence(
            task_type=domain.task_type,
            objective=one_line(domain.objective),
            won=reward.is_won(score),
            actions=[one_line(self._action(log), _ACTION_CHARS) for log in ran],
            notes=self.scratchpad.notes,
            finds=list(dict.fromkeys(domain.finds)),
            usage=dict(self.scratchpad.usage),
            calls=self._calls,
            steps=steps,
            update=self._update,
        )
        self._evidence = {KEY: evidence.model_dump(mode="json")}
