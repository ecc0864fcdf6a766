format: 1
name: opencode
version: "1.19.5"
install: npm install --global opencode-ai@{{ version }}
program: opencode
# Its glob and grep tools run ripgrep, which it would download if it had a network.
helpers: [rg]
# With a title given, it asks the model for none.
arguments: [run, --auto, --format, json, --title, task, --model, "gym/{{ model }}"]
task_on_stdin: true
environment:
  OPENCODE_CONFIG_CONTENT: >-
    {"share": "disabled", "autoupdate": false, "provider": {"gym": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "{{ url }}/v1", "apiKey": "{{ key }}"},
    "models": {"{{ model }}": {"limit": {"context": {{ context_tokens }}, "output": 8192} } } } } }
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  npm_config_offline: "true"
