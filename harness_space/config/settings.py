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


class KnownPrompt(Section):
    """A prompt that an agent has sent, and the names of the tools that came with it."""

    paragraphs: tuple[str, ...]
    tools: tuple[str, ...] = ()
    role: Literal["system", "user"] = "system"


class PromptSettings(Section):
    system: str
    """The system prompt, a template given `rules`, `max_turns`, `run_id`, `tools` (each with
    `name`, `description` and `parameters`) and `names` (from a tool's own name to the one
    shown)."""
    verbatim: bool = False
    """Shows `system` exactly as written, and not as a template."""
    family_prompt: bool = True
    """Shows a family's own prompt: in place of the base harness's `system`, or after any other."""
    task: str = "{{ task }}"
    """The first user message, a template given `task`, `rules` and `max_turns`."""
    rules: tuple[str, ...] = ()
    """Rules to add to the family's."""
    rule_order: Literal["family_first", "family_last", "mixed"] = "family_first"
    """Where the family's rules go. They keep their own order."""
    sections: dict[str, str] = {}
    """Named paragraphs to add after `system`, each a template given the same values."""
    layout: str = "{{ body }}"
    """Frames each section, given `title`, `body` and `number`."""
    values: dict[str, str] = {}
    """Named texts that `system`, `sections` and `task` are also given."""
    withheld: tuple[str, ...] = ()
    """For an agent with a loop of its own: paragraphs of its prompts that are left out."""
    known: tuple[KnownPrompt, ...] = ()
    """Its prompts, by which a withheld paragraph is found again after its text has changed."""

    @model_validator(mode="after")
    def _hides_nothing(self) -> Self:
        if taken := sorted(_GIVEN_TO_PROMPTS.intersection(self.values)):
            raise ValueError(f"values.{taken[0]} would hide a value that templates are given")
        return self


class Distractor(Section):
    """A tool that does nothing but give `reply`."""

    name: Name
    description: str
    arguments: dict[Name, Schema] = {}
    reply: str

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.arguments)


class CallTemplate(Section):
    """A call whose arguments are templates."""

    tool: Name
    arguments: dict[Name, str]


class Translation(CallTemplate):
    """How `action_for` makes a call by a facade. The first whose `when` matches is used."""

    when: dict[Name, JsonValue] = {}


class PatchCalls(Section):
    """The calls by which a patch is applied. A hunk with no unchanged line must match only once."""

    folder: str = ""
    """Where the patch's paths start."""
    read: CallTemplate
    """Must number lines as `cat -n` does."""
    write: CallTemplate
    delete: CallTemplate
    move: CallTemplate | None = None
    """Is given `path` and `to`. Without it, a moved file is written anew and loses its mode."""
    shell: Name | None = None
    """A facade in whose commands `NAME <<'END'` also applies a patch."""


class FacadeArgument(Section):
    passes: Name | None = None
    """The canonical argument that it becomes, if the name differs."""
    description: str = ""
    optional: bool = False


class Facade(Section):
    """A tool of the space's own, which does its work through the world's."""

    name: Name
    description: str
    arguments: dict[Name, FacadeArgument] = {}
    calls: Name | None = None
    """The canonical tool that does the work."""
    fixed: dict[Name, JsonValue] = {}
    """Arguments that it always gives that tool."""
    commands: dict[Name, Name] = {}
    """First words that send a whole command to another tool, as in `{webfetch: web_fetch}`."""
    patch: PatchCalls | None = None
    """In place of `calls`, makes it take patch text."""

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
    """`alias` takes names from `aliases`, or makes one from the description. `natural` takes them
    from `vocabulary`. `opaque` and `coded` mean nothing."""
    argument_naming: Naming | None = None
    """The same for arguments, which follow `naming` by default."""
    case: Literal[ArgumentCase, "kebab"] | None = None
    """The style of the tools' names."""
    argument_case: ArgumentCase | None = None
    """The style of the arguments' names."""
    prefix: str = Field(default="", pattern=r"^([A-Za-z][A-Za-z0-9_-]{0,29})?$")
    """Text before each tool's name, such as `mcp__files__`."""
    suffix: str = Field(default="", pattern=r"^[A-Za-z0-9_-]{0,12}$")
    """Text after each tool's name."""
    verb_last: bool = False
    """Gives `natural` names as `order_get`, and not `get_order`."""
    order: Order | None = None
    """The tools' order. `alias` and `opaque` shuffle by default."""
    argument_order: Order | None = None
    """The same for each tool's arguments."""
    vocabulary: Annotated[Vocabulary, WrapValidator(_once)] = Field(default_factory=Vocabulary)
    """Words for `natural` names, and other texts for descriptions."""
    reword: bool = False
    """Uses the vocabulary's texts in place of the descriptions that it knows."""
    description: str = ""
    """Frames each tool's description, given `description` and `arguments` (each with `name`,
    `description` and `required`)."""
    mentions: str = ""
    """Tools are renamed in the family's own text too. Where that text must stay as it is, a note
    gives the new names. This rewords that note; it is a template given `renamed`."""
    aliases: dict[str, Names] = {}
    """Each tool's names under `alias`."""
    argument_aliases: dict[str, Names] = {}
    """Each argument's names under `alias`."""
    distractors: tuple[Annotated[Distractor, WrapValidator(_once)], ...] = ()
    """Useless tools to show beside the real ones."""
    withheld: tuple[str, ...] = ()
    """The world's tools that are not offered. A call to one is an unknown tool."""
    facades: tuple[Facade, ...] = ()
    """Tools of your own, shown in place of those that they call."""
    translations: dict[Name, tuple[Translation, ...]] = {}
    """For a canonical tool that no facade calls, how to make its calls by the facades."""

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
    """How the model writes its calls."""
    instructions: str = ""
    """Ends the system prompt, and is given the same values. `text` has a default."""
    result: str = TOOL_RESPONSE
    """Frames the result of a call written in text, given `output` and `tool`."""
    verbs: dict[Name, Name] = {}
    """For `action`: each verb's canonical tool, which must take one text."""
    default_tool: Name | None = None
    """Gets any other action whole. By default it is the first such tool that has no verb."""
    answer_verb: Name | None = None
    """The verb that gives the final answer."""
    lower_case: bool = False
    """Puts each action in lower case."""

    @model_validator(mode="after")
    def _fits_form(self) -> Self:
        for_actions = self.verbs or self.default_tool or self.answer_verb or self.lower_case
        if for_actions and self.form != "action":
            raise ValueError("verbs, default_tool, answer_verb and lower_case need form: action")
        return self


class ObservationSettings(Section):
    template: str = "{{ output }}"
    """Wraps each result, given `output`, `tool`, `exit_code` and `call_number`, and from the seed
    `pid`, `duration_ms`, `pod`, `namespace` and `node`."""
    limit: Positive | None = None
    """The most characters of output to keep."""
    head_share: float = Field(default=0.5, ge=0, le=1)
    """The share of them that comes from the start."""
    spill: bool = False
    """Saves the output, before cutting it, to a file that the policy can read."""
    gap: str = "[... {{ omitted }} characters omitted ...]"
    """Stands for what was cut, given `omitted` and `location`."""

    @model_validator(mode="after")
    def _can_spill(self) -> Self:
        if self.spill and (self.limit is None or "location" not in self.gap):
            raise ValueError("spill needs a limit, and a gap that shows {{ location }}")
        return self


class ContextSettings(Section):
    compact_at: Positive | None = None
    """A summary replaces old turns once the prompt holds this many turns of work."""
    keep: Count = 0
    """The last turns that then stay."""
    compact_at_chars: Positive | None = None
    """The same by size."""
    keep_chars: Count = 0
    """The characters that then stay, in whole turns."""
    to_file: bool = False
    """Saves the summary to a file that the policy can read."""
    request: str = ""
    """Asks for the summary, given `keep`."""
    handover: str = ""
    """Replaces the removed turns, given `summary`, `location`, `keep` and `calls_dropped`."""
    rebuild: str = ""
    """Replaces the whole history every turn, given `task`, `observation` (the default tool's last
    result), `result` (the last turn's), `actions`, `views`, `turn` and `max_turns`."""
    recent_actions: Positive = 10
    """How many past actions `rebuild` is given."""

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
    """A template that is given the call's arguments."""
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
    """A call, such as a linter's, that changes nothing. It also runs before the first turn."""

    prefix: str = ""
    """Only new lines that begin with this count as problems."""
    feedback: str
    """Sends the answer back, given `problems`."""
    rounds: Positive = 3
    """The most times that an answer is sent back."""


class WorkflowSettings(Section):
    role: Literal["user", "attached"] = "user"
    """Whether a request is a user message, or is attached to the last result or the task."""
    plan: str = ""
    """Asks for a plan, given `turn` and `every`."""
    verify: str = ""
    """Asks for a progress check, given the same."""
    verify_every: Positive | None = None
    """Turns of work between those checks."""
    reminder: str = ""
    """Is said when the reply to such a request has no text, given `phase`."""
    proceed: str = ""
    """Is said when that reply has no call, given `phase`."""
    tools: dict[Name, WorkflowTool] = {}
    """Tools that the harness answers. Up to 4 times `max_turns` of their turns are free."""
    unsubmitted: str = ""
    """Is said once if the policy answers without the tool that `submits`, given `names`."""
    check: Check | None = None
    """A call that the harness makes on each answer, to send it back if there are problems."""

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
    """The reply to an unreadable call, given `problem`."""
    unknown_tool: str
    """The reply to a call of a tool that is not offered, given the `tools`' names."""
    bad_arguments: str
    """The reply to a call that does not fit, given `tool`, `problem` and `arguments`."""
    not_run: str
    """The reply to a call that was not run, as during a summary."""


class Settings(Section):
    prompt: PromptSettings
    errors: ErrorWording
    tools: ToolSettings = Field(default_factory=cache(ToolSettings))
    protocol: ProtocolSettings = Field(default_factory=cache(ProtocolSettings))
    observation: ObservationSettings = Field(default_factory=cache(ObservationSettings))
    context: ContextSettings = Field(default_factory=cache(ContextSettings))
    workflow: WorkflowSettings = Field(default_factory=cache(WorkflowSettings))
