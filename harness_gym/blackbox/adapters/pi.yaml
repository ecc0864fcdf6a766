format: 1
name: pi
version: "1.11.0"
install: npm install --global @earendil-works/pi-coding-agent@{{ version }} (with Node 22.19 or later)
program: pi
arguments: [--print, --no-session, --model, "gym/{{ model }}"]
task_on_stdin: true
environment:
  PI_OFFLINE: "1"
files:
  .pi/agent/models.json: >-
    {"providers": {"gym": {
    "baseUrl": "{{ url }}/v1", "apiKey": "{{ key }}", "api": "openai-completions",
    "models": [{"id": "{{ model }}", "contextWindow": {{ context_tokens }}, "maxTokens": 8192}] } } }
  # A reply comes whole, so a slow model is silent for long.
  .pi/agent/settings.json: '{"httpIdleTimeoutMs": 0}'
