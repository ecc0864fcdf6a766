"""The schema of a harness: every key that a space's defaults or a realization may set."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    WrapValidator,
    model_validator,
)

from harness_space.calls import ToolSpec
from harness_space.tools.arguments import check_schema

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Names = Annotated[tuple[Name, ...], Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=0)]
Positive = Annotated[int, Field(strict=True, ge=1)]
Schema = Annotated[dict[str, JsonValue], AfterValidator(check_schema)]

Words = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], ...], Field(min_length=1)
]
Naming = Literal["canonical", "alias", "opaque", "natural", "coded"]
Order = Literal["given", "shuffled", "alphabetical"]
ArgumentCase = Literal["snake", "camel", "pascal", "upper_snake", "pascal_snake"]

_GIVEN_TO_PROMPTS = frozenset(["task", "rules", "tools", "names", "max_turns", "run_id"])
TOOL_RESPONSE = "<tool_response>\n{{ output }}\n</tool_response>"


_VALIDATED: dict[int, tuple[object, Any]] = {}
_MOST_VALIDATED = 1024


def _once(written: object, validate: Callable[[object], Any]) -> Any:
    """For what many draws of a space share, since checking it costs more than the draw."""
    if (known := _VALIDATED.get(id(written))) is None:
        if len(_VALIDATED) >= _MOST_VALIDATED:
            _VALIDATED.clear()
        # The mapping is kept as well, so that no other can take its id.
        known = _VALIDATED[id(written)] = written, validate(written)
    return known[1]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PromptSettings(Section):
    system: str
    verbatim: bool = False
    task: str = "{{ task }}"
    rules: tuple[str, ...] = ()
    rule_order: Literal["family_first", "family_last", "mixed"] = "family_first"
    sections: dict[str, str] = {}
    layout: str = "{{ body }}"
    values: dict[str, str] = {}

    @model_validator(mode="after")
    def _hides_nothing(self) -> Self:
        if taken := sorted(_GIVEN_TO_PROMPTS.intersection(self.values)):
            raise ValueError(f"values.{taken[0]} would hide a value that templates are given")
        return self


class Distractor(Section):
    name: Name
    description: str
    arguments: dict[Name, Schema] = {}
    reply: str

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.arguments)


class CallTemplate(Section):
    tool: Name
    arguments: dict[Name, str]


class Translation(CallTemplate):
    when: dict[Name, JsonValue] = {}


class PatchCalls(Section):
    folder: str = ""
    read: CallTemplate
    write: CallTemplate
    delete: CallTemplate
    move: CallTemplate | None = None
    shell: Name | None = None


class FacadeArgument(Section):
    passes: Name | None = None
    description: str = ""
    optional: bool = False


class Facade(Section):
    """A tool of the space's own, which does its work through the world's."""

    name: Name
    description: str
    arguments: dict[Name, FacadeArgument] = {}
    calls: Name | None = None
    fixed: dict[Name, JsonValue] = {}
    commands: dict[Name, Name] = {}
    patch: PatchCalls | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.calls is None) == (self.patch is None):
            raise ValueError("a facade needs either calls or patch")
        if (self.patch or self.commands) and len(self.arguments) != 1:
            raise ValueError("a facade with patch or commands takes exactly one argument")
        passed = [*self.passed.values(), *self.fixed]
        if len(set(passed)) < len(passed):
            raise ValueError("two values go to the same argument of the tool that it calls")
        return self

    @property
    def passed(self) -> dict[str, str]:
        """The canonical argument that each of its own becomes."""
        return {name: argument.passes or name for name, argument in self.arguments.items()}


class Wording(Section):
    """Other names and texts for whichever tool or argument has exactly the description `of`.

    A name would be no safe key: one family's `search` finds files, and another's flights.
    """

    of: str
    names: Words | tuple[()] = ()
    texts: tuple[str, ...] = ()


class Vocabulary(Section):
    """`verbs` are synonyms for a tool's first word, and `nouns` for an argument's last."""

    known: tuple[Wording, ...] = ()
    verbs: dict[str, Words] = {}
    nouns: dict[str, Words] = {}
    argument_stems: Words = ("arg",)

    @cached_property
    def by_description(self) -> dict[str, Wording]:
        return {each.of: each for each in self.known}


class ToolSettings(Section):
    naming: Naming = "canonical"
    argument_naming: Naming | None = None
    case: Literal[ArgumentCase, "kebab"] | None = None
    argument_case: ArgumentCase | None = None
    prefix: str = Field(default="", pattern=r"^([A-Za-z][A-Za-z0-9_-]{0,29})?$")
    suffix: str = Field(default="", pattern=r"^[A-Za-z0-9_-]{0,12}$")
    verb_last: bool = False
    order: Order | None = None
    argument_order: Order | None = None
    vocabulary: Annotated[Vocabulary, WrapValidator(_once)] = Field(default_factory=Vocabulary)
    reword: bool = False
    description: str = ""
    mentions: str = ""
    aliases: dict[str, Names] = {}
    argument_aliases: dict[str, Names] = {}
    distractors: tuple[Annotated[Distractor, WrapValidator(_once)], ...] = ()
    withheld: tuple[str, ...] = ()
    facades: tuple[Facade, ...] = ()
    translations: dict[Name, tuple[Translation, ...]] = {}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [tool.name for tool in self.distractors] + [tool.name for tool in self.facades]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two tools are called {name}")
        takes = {facade.name: facade.arguments.keys() for facade in self.facades}
        for tool, translations in self.translations.items():
            for each in translations:
                if each.tool not in takes or each.arguments.keys() - takes[each.tool]:
                    call = f"{each.tool}({', '.join(each.arguments)})"
                    raise ValueError(f"{tool} is translated to {call}, which fits no facade")
        return self


class ProtocolSettings(Section):
    form: Literal["native", "text", "action"] = "native"
    instructions: str = ""
    result: str = TOOL_RESPONSE
    verbs: dict[Name, Name] = {}
    default_tool: Name | None = None
    answer_verb: Name | None = None
    lower_case: bool = False

    @model_validator(mode="after")
    def _fits_form(self) -> Self:
        for_actions = self.verbs or self.default_tool or self.answer_verb or self.lower_case
        if for_actions and self.form != "action":
            raise ValueError("verbs, default_tool, answer_verb and lower_case need form: action")
        return self


class ObservationSettings(Section):
    template: str = "{{ output }}"
    limit: Positive | None = None
    head_share: float = Field(default=0.5, ge=0, le=1)
    spill: bool = False
    gap: str = "[... {{ omitted }} characters omitted ...]"

    @model_validator(mode="after")
    def _can_spill(self) -> Self:
        if self.spill and (self.limit is None or "location" not in self.gap):
            raise ValueError("spill needs a limit, and a gap that shows {{ location }}")
        return self


class ContextSettings(Section):
    compact_at: Positive | None = None
    keep: Count = 0
    compact_at_chars: Positive | None = None
    keep_chars: Count = 0
    to_file: bool = False
    request: str = ""
    handover: str = ""
    rebuild: str = ""
    recent_actions: Positive = 10

    @model_validator(mode="after")
    def _can_compact(self) -> Self:
        if self.compact_at is not None and self.keep >= self.compact_at:
            raise ValueError("keep must be less than compact_at")
        if self.compact_at_chars is not None and self.keep_chars >= self.compact_at_chars:
            raise ValueError("keep_chars must be less than compact_at_chars")
        if self.compact_at or self.compact_at_chars:
            if not (self.request and self.handover):
                raise ValueError("compaction needs a request and a handover")
            if self.rebuild:
                raise ValueError("a prompt that is rebuilt every turn cannot also be compacted")
        return self


class WorkflowTool(Section):
    """A tool that the harness answers itself. One that `submits` gives the final answer."""

    description: str
    arguments: dict[Name, Schema] = {}
    reply: str
    submits: bool = False

    @model_validator(mode="after")
    def _takes_the_answer(self) -> Self:
        for schema in self.arguments.values():
            if not _is_typed(schema):
                raise ValueError("each argument needs a type, and objects are not allowed")
        if self.submits and [schema.get("type") for schema in self.arguments.values()] != [
            "string"
        ]:
            raise ValueError("a tool that submits takes one argument, of type string")
        return self


def _is_typed(schema: Any) -> bool:
    """Whether checking a call's types is enough to make its reply safe to render."""
    kind = schema.get("type", "object")
    return _is_typed(schema.get("items", {})) if kind == "array" else bool(kind != "object")


class Check(CallTemplate):
    prefix: str = ""
    feedback: str
    rounds: Positive = 3


class WorkflowSettings(Section):
    role: Literal["user", "attached"] = "user"
    plan: str = ""
    verify: str = ""
    verify_every: Positive | None = None
    reminder: str = ""
    proceed: str = ""
    tools: dict[Name, WorkflowTool] = {}
    unsubmitted: str = ""
    check: Check | None = None

    @model_validator(mode="after")
    def _can_enforce(self) -> Self:
        if bool(self.verify) != (self.verify_every is not None):
            raise ValueError("verify and verify_every go together")
        if (self.plan or self.verify) and not (self.reminder and self.proceed):
            raise ValueError("plan and verify need a reminder and a proceed text")
        if self.unsubmitted and not any(tool.submits for tool in self.tools.values()):
            raise ValueError("unsubmitted needs a tool with submits: true")
        return self


class ErrorWording(Section):
    format_error: str
    unknown_tool: str
    bad_arguments: str
    not_run: str


class Settings(Section):
    prompt: PromptSettings
    errors: ErrorWording
    tools: ToolSettings = Field(default_factory=cache(ToolSettings))
    protocol: ProtocolSettings = Field(default_factory=cache(ProtocolSettings))
    observation: ObservationSettings = Field(default_factory=cache(ObservationSettings))
    context: ContextSettings = Field(default_factory=cache(ContextSettings))
    workflow: WorkflowSettings = Field(default_factory=cache(WorkflowSettings))
