format: 1
name: codex
version: "0.177.3"
install: npm install --global @openai/codex@{{ version }}
program: codex
# Our sandbox takes the place of its own, which cannot start inside another.
arguments: [exec, --sandbox=danger-full-access, --skip-git-repo-check, --strict-config, "-"]
task_on_stdin: true
environment:
  GYM_API_KEY: "{{ key }}"
files:
  .codex/config.toml: |
    model = "{{ model }}"
    model_provider = "gym"
    model_context_window = {{ context_tokens }}
    approval_policy = "never"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    otel.metrics_exporter = "none"
    # It would fetch their catalogue at every start.
    features.plugins = false

    [model_providers.gym]
    name = "gym"
    base_url = "{{ url }}/v1"
    env_key = "GYM_API_KEY"
    wire_api = "responses"
    # A reply comes whole, so a slow model is silent for long.
    stream_idle_timeout_ms = 86400000
