format: 1
name: openclaw
version: "2026.9.6"
install: npm install --global openclaw@{{ version }} (with Node 24.16 or a later 24)
program: openclaw
arguments:
  - agent
  - exec
  - --message-file=-
  - --config={{ home }}/openclaw.json
  - --model=gym/{{ model }}
  - --cwd={{ workspace }}
  - --timeout=0
  - --json
task_on_stdin: true
environment:
  OPENCLAW_NO_AUTO_UPDATE: "1"
  DO_NOT_TRACK: "1"
  # /proc is read-only, so every command's output would start with a complaint.
  OPENCLAW_CHILD_OOM_SCORE_ADJ: "0"
files:
  openclaw.json: >-
    {"update": {"checkOnStart": false}, "models": {"providers": {"gym": {
    "baseUrl": "{{ url }}/v1", "apiKey": "{{ key }}", "api": "openai-completions",
    "models": [{"id": "{{ model }}", "name": "{{ model }}",
    "contextWindow": {{ context_tokens }}, "maxTokens": 8192}] } } } }
