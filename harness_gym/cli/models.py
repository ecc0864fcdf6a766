"""The flags that choose a model and spread its episodes, and the policy that they describe."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from harness_gym.policies import OpenAIPolicy, TransformersPolicy

Model = Annotated[
    str, typer.Option("--model", help="The server's name for it; with --local, a name or folder.")
]
BaseUrl = Annotated[
    str | None,
    typer.Option("--base-url", help="An OpenAI-compatible server. Default: $OPENAI_BASE_URL."),
]
ApiKeyEnv = Annotated[
    str | None,
    typer.Option("--api-key-env", help="The variable that holds the key. Default: OPENAI_API_KEY."),
]
Local = Annotated[bool, typer.Option("--local", help="Run --model here, with transformers.")]
ChatTemplate = Annotated[
    str | None, typer.Option("--chat-template", help="With --local: chatml, or a Jinja file.")
]
CallFormat = Annotated[
    str | None,
    typer.Option(
        "--call-format", help="With --local: a name, or a JSON file. Default: the template's own."
    ),
]
Temperature = Annotated[
    float | None, typer.Option("--temperature", min=0, help="Default: the server's, or 1.")
]
TopP = Annotated[float | None, typer.Option("--top-p", min=0, max=1, help="Nucleus sampling.")]
MaxTokens = Annotated[int | None, typer.Option("--max-tokens", min=1, help="The longest reply.")]
ExtraBody = Annotated[
    str | None, typer.Option("--extra-body", help="A JSON object to add to every request.")
]
Timeout = Annotated[float, typer.Option("--timeout", help="Seconds to wait for a reply.")]
Retries = Annotated[int, typer.Option("--retries", min=0, help="Resends of a failed request.")]
Concurrency = Annotated[int, typer.Option("--concurrency", min=1, help="Episodes at once.")]
Processes = Annotated[
    int | None,
    typer.Option(
        "--processes", min=1, help="Share the episodes among so many. Default: as needed."
    ),
]
Ray = Annotated[
    str | None, typer.Option("--ray", help="Play on a Ray cluster: auto, or its address.")
]

DEFAULT_TIMEOUT = 600.0
DEFAULT_RETRIES = 6
DEFAULT_CONCURRENCY = 16


@dataclass(frozen=True)
class ModelFlags:
    model: Model
    base_url: BaseUrl = None
    api_key_env: ApiKeyEnv = None
    local: Local = False
    chat_template: ChatTemplate = None
    temperature: Temperature = None
    top_p: TopP = None
    max_tokens: MaxTokens = None
    extra_body: ExtraBody = None
    timeout: Timeout = DEFAULT_TIMEOUT
    retries: Retries = DEFAULT_RETRIES
    call_format: CallFormat = None

    def policy(
        self, tools: bool = True, default_key_env: str = "OPENAI_API_KEY"
    ) -> "OpenAIPolicy | TransformersPolicy":
        """It has passed its check. `tools=False` is for one that gets plain prompts only."""
        from harness_gym.policies import OpenAIPolicy, TransformersPolicy
        from harness_space import UsageError

        policy: OpenAIPolicy | TransformersPolicy
        if self.local:
            if self.base_url or self.extra_body or self.api_key_env:
                raise UsageError("--local takes no --base-url, --api-key-env or --extra-body")
            policy = TransformersPolicy(
                self.model,
                max_new_tokens=self.max_tokens or 1024,
                temperature=1.0 if self.temperature is None else self.temperature,
                top_p=1.0 if self.top_p is None else self.top_p,
                chat_template=self.chat_template,
                call_format=self.call_format,
            )
        else:
            if self.chat_template or self.call_format:
                flag = "--chat-template" if self.chat_template else "--call-format"
                raise UsageError(f"{flag} goes with --local; a server has a flag of its own")
            if self.api_key_env and not os.environ.get(self.api_key_env):
                # The name is not repeated, in case it is the key itself.
                raise UsageError("the variable that --api-key-env names is not set")
            policy = OpenAIPolicy(
                self.model,
                self.base_url,
                os.environ.get(self.api_key_env or default_key_env, ""),
                temperature=self.temperature,
                top_p=self.top_p,
                max_tokens=self.max_tokens,
                extra_body=json_object("--extra-body", self.extra_body),
                timeout=self.timeout,
                retries=self.retries,
            )
        policy.check(tools)
        return policy


def json_object(flag: str, text: str | None) -> dict[str, Any]:
    from harness_space import UsageError

    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError(f'{flag} must be a JSON object, such as {{"name": 1}}')
    return value
