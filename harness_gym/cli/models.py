"""The flags that choose a model and spread its episodes, and the policy that they describe."""

import json
import os
from dataclasses import asdict, dataclass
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

    def policy(self, tools: bool = True) -> "OpenAIPolicy | TransformersPolicy":
        return build_policy(**asdict(self), tools=tools)

    def second_server(self, url: str | None, key_env: str | None) -> tuple[str | None, str | None]:
        """A judge's server is this one by default. This one's key goes to no other."""
        return (url, key_env) if url else (self.base_url, key_env or self.api_key_env)


def build_policy(
    model: str,
    base_url: str | None = None,
    *,
    api_key_env: str | None = None,
    local: bool = False,
    chat_template: str | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    extra_body: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    retries: int = DEFAULT_RETRIES,
    tools: bool = True,
) -> "OpenAIPolicy | TransformersPolicy":
    """A policy that has passed its check. `tools=False` is for one that gets plain prompts only."""
    from harness_gym.policies import OpenAIPolicy, TransformersPolicy
    from harness_space import UsageError

    policy: OpenAIPolicy | TransformersPolicy
    if local:
        if base_url or extra_body or api_key_env:
            raise UsageError("--local takes no --base-url, --api-key-env or --extra-body")
        policy = TransformersPolicy(
            model,
            max_new_tokens=max_tokens or 1024,
            temperature=1.0 if temperature is None else temperature,
            top_p=1.0 if top_p is None else top_p,
            chat_template=chat_template,
        )
    else:
        if chat_template:
            raise UsageError("--chat-template goes with --local; a server has a flag of its own")
        if api_key_env and not os.environ.get(api_key_env):
            # The name is not repeated, in case it is the key itself.
            raise UsageError("the variable that --api-key-env names is not set")
        policy = OpenAIPolicy(
            model,
            base_url,
            os.environ.get(api_key_env) if api_key_env else None,
            temperature=temperature,
            top_p=top_p,
            max_tokens=max_tokens,
            extra_body=json_object("--extra-body", extra_body),
            timeout=timeout,
            retries=retries,
        )
    policy.check(tools)
    return policy


def build_second_policy(
    role: str, model: str, base_url: str | None, key_env: str | None
) -> "OpenAIPolicy | TransformersPolicy":
    """A judge or a consolidator. Its errors name its own flags, such as `--judge-base-url`."""
    from harness_space import UsageError

    try:
        return build_policy(model, base_url, api_key_env=key_env, tools=False)
    except UsageError as error:
        advice = str(error).replace("--base-url", f"--{role}-base-url")
        advice = advice.replace("--api-key-env", f"--{role}-api-key-env")
        raise UsageError(f"the {role}: {advice}") from None


def json_object(flag: str, text: str | None) -> dict[str, Any]:
    from harness_space import UsageError

    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError(f'{flag} must be a JSON object, such as {{"name": 1}}')
    return value
