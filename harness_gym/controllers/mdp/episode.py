"""One running episode: carries out each action in a world, with the frozen model."""

from typing import Any, cast

from pydantic import InstanceOf, StrictBool

from harness_gym.controllers.frozen_model import FrozenModel, ModelFailure, ModelReply
from harness_gym.controllers.mdp.prompts import Prompts, call_text, draft_text
from harness_gym.controllers.mdp.state import (
    CALL_TOOL,
    CHECK,
    DRAFT,
    OBSERVE,
    RETRIEVE,
    REVISE,
    SUBMIT,
    Dollars,
    Positive,
    State,
    claims_in,
    supported_share,
)
from harness_gym.controllers.mdp.trace import Move, Trace
from harness_gym.envs import Ending, Limits, Score
from harness_gym.envs.core.episode import Episode
from harness_gym.envs.core.failures import Origin, result_or_error
from harness_gym.envs.criteria import Check, CheckedFamily, CheckedWorld, Draft
from harness_gym.rollouts import ContextOverflow, Policy, StepRecord
from harness_gym.rollouts.loop import first_prompt_overflow
from harness_gym.runs import Count, Options
from harness_space import ToolCall
from harness_space.dialogue import Observation
from harness_space.parsing.call_blocks import Request
from harness_space.steps import CallLog, CallStatus
from harness_space.text import clip, encodable

# Only the text of these families' drafts is graded.
_TEXT_ONLY = ("humaneval", "hotpotqa")


class Rules(Options):
    """`prices` are in dollars for a million prompt tokens, and for a million completion tokens."""

    max_steps: Count
    cost_budget: Positive
    prices: tuple[Dollars, Dollars]
    partial_credit: StrictBool
    native_tools: StrictBool
    limits: InstanceOf[Limits]


class MDPEpisode(Episode):
    def __init__(
        self, family: CheckedFamily, task: str, seed: int, policy: Policy, rules: Rules
    ) -> None:
        self.model_steps: list[StepRecord] = []
        self.tools: list[dict[str, Any]] = []
        self._model, self._rules = FrozenModel(policy), rules
        self._facts: list[str] = []
        self._failed_calls: list[str] = []
        self._draft: Draft | None = None
        self._unread_calls: list[str] = []
        self._last_check = Check(())
        self._is_checked = False
        self._seen: set[tuple[str, int, str | None]] = set()
        profile = family.profile(task)
        self.trace = Trace(
            [], rules.max_steps, rules.cost_budget, profile.is_code, profile.needs_evidence
        )
        self._drafts_call = profile.domain not in _TEXT_ONLY
        super().__init__(family, task, seed)
        self.state = self._state()

    @property
    def reward(self) -> float:
        if self.score is None:
            return 0.0
        credit = self.score.terms.get("verifier_score") if self._rules.partial_credit else None
        return float(self.score.value if credit is None else credit)

    def evidence(self) -> dict[str, Any]:
        return self.trace.as_evidence()

    def _begin(self) -> None:
        self._world = cast(CheckedWorld, self.world)
        self._prompts = Prompts(self.world.briefing, self._drafts_call, self._rules.native_tools)

    def blame(self, error: BaseException, origin: Origin) -> None:
        if isinstance(error, ModelFailure):
            error, origin = error.__cause__ or error, "policy"
        super().blame(error, origin)

    def _origin(self, error: BaseException) -> Origin:
        return "world"

    def _play(self, action: str) -> str:
        legal = self.state.legal_actions()
        move = Move(action if action in legal else legal[0], self.state.features().tolist())
        move.replaced = move.action != action
        inputs = (move.action, len(self._facts), self.state.draft)
        move.repeated = inputs in self._seen
        self._seen.add(inputs)
        self.trace.moves.append(move)
        reason = ""
        try:
            self._carry_out(move)
        except ContextOverflow as overflow:
            if not self.model_steps:
                raise first_prompt_overflow(self.task, "the controller", overflow) from None
            move.error, reason = True, "context_overflow"
        self.state = self._state()
        if move.action == SUBMIT:
            return SUBMIT
        if self.state.cost >= self._rules.cost_budget:
            return reason or "budget_exceeded"
        return reason or ("max_steps" if self.state.steps >= self._rules.max_steps else "")

    def _carry_out(self, move: Move) -> None:
        if move.action == OBSERVE:
            move.facts = self._learn(self._world.observe())
        elif move.action == RETRIEVE:
            move.facts = self._learn(self._world.retrieve(self._world.briefing.task))
            move.calls = 1
        elif move.action == CALL_TOOL:
            self._call_tools(move)
        elif move.action == DRAFT:
            self._write(move, self._prompts.draft(self._facts))
        elif move.action == REVISE:
            assert self._draft is not None
            # An older draft's faults may be gone, and would mislead.
            feedback = self._last_check.feedback if self._is_checked else ""
            problems = self._clipped("\n".join([*self._unread_calls, feedback]).strip())
            self._write(move, self._prompts.revise(self._facts, self._draft, problems))
        elif move.action == CHECK:
            assert self._draft is not None
            check = self._last_check = self._world.check(self._draft)
            self._is_checked, move.coverage = True, check.coverage
            if tests := check.tests_passed + check.tests_failed:
                move.pass_rate = check.tests_passed / tests

    def _call_tools(self, move: Move) -> None:
        reply = self._ask(CALL_TOOL, self._prompts.call_tool(self._facts, self._failed_calls))
        logs = [self._call(request) for request in reply.requests]
        self.model_steps[-1].calls = logs
        logs = logs or [CallLog("format_error", "The reply held no call.")]
        self._failed_calls = [self._told(log) for log in logs if log.status != "ok"]
        move.facts = self._learn([self._told(log) for log in logs if log.status == "ok"])
        move.calls, move.bad_calls = len(logs), len(self._failed_calls)
        move.error = bool(self._failed_calls)

    def _call(self, request: Request) -> CallLog:
        if request.problem:
            return CallLog("format_error", _unread(request))
        call = ToolCall(request.name, request.arguments)
        result = result_or_error(self.world.call, call, self.world.unscored_on)
        output = self._clipped(result.output)
        if all(tool.name != request.name for tool in self._world.briefing.tools):
            return CallLog("unknown_tool", f"{request.name}: {output}")
        status: CallStatus = "failed" if result.exit_code else "ok"
        return CallLog(status, output, request.name, request.arguments, result.exit_code)

    def _told(self, log: CallLog) -> str:
        if not log.tool:
            return self._clipped(log.output)
        return f"{self._clipped(call_text(ToolCall(log.tool, log.arguments)))} gave: {log.output}"

    def _write(self, move: Move, prompt: Observation) -> None:
        """A reply with nothing usable in it leaves the draft as it was."""
        reply = self._ask(move.action, prompt)
        calls = tuple(ToolCall(r.name, r.arguments) for r in reply.requests if not r.problem)
        unread = [_unread(request) for request in reply.requests if request.problem]
        move.error = bool(unread) or not (reply.text or calls)
        if reply.text or calls:
            self._draft, self._unread_calls = Draft(reply.text, calls), unread
            self._is_checked, move.claims = False, len(claims_in(reply.text))

    def _ask(self, action: str, prompt: Observation) -> ModelReply:
        model, (for_prompt, for_completion) = self._model, self._rules.prices
        if prompt["tools"]:
            self.tools = self._prompts.tools
        reply = model.ask(prompt["messages"], prompt["tools"])
        self.model_steps.append(reply.as_step(action, prompt["messages"], len(self.model_steps)))
        spent = model.prompt_tokens * for_prompt + model.completion_tokens * for_completion
        self.trace.cost = spent / 1e6
        return reply

    def _learn(self, facts: list[str]) -> int:
        shown = dict.fromkeys(map(self._clipped, facts))
        new = [fact for fact in shown if fact not in self._facts]
        self._facts += new
        return len(new)

    def _clipped(self, text: str) -> str:
        return clip(encodable(text), self._rules.limits.output_chars)

    def _grade(self, reason: str) -> Score:
        if self._draft is None:
            # Not `grade`, which would count doing nothing as an answer.
            return self._world.score(Ending(reason, "", ()))
        score = self._world.grade(self._draft)
        check = self._last_check if self._is_checked else self._world.check(self._draft)
        self.trace.final_coverage = check.coverage
        self.trace.supported_share = self.state.supported_share
        return score

    def _state(self) -> State:
        trace, draft, check = self.trace, self._draft, self._last_check
        claims = claims_in(draft.answer) if draft else []
        return State(
            draft=None if draft is None else draft_text(draft),
            supported_share=supported_share(claims, self._facts),
            steps=len(trace.moves),
            last_action=trace.moves[-1].action if trace.moves else None,
            coverage=check.coverage if check.criteria else None,
            errors=sum(move.error for move in trace.moves),
            cost=trace.cost,
            facts=len(self._facts),
            tests_passed=check.tests_passed,
            tests_failed=check.tests_failed,
            max_steps=trace.max_steps,
            cost_budget=trace.cost_budget,
            is_code=trace.is_code,
        )


def _unread(request: Request) -> str:
    return f"Part of the reply could not be read: {request.problem}."
