format: 1
name: claude-code
version: "2.1.358"
install: npm install --global @anthropic-ai/claude-code@{{ version }}
program: claude
arguments:
  - --print
  - --model={{ model }}
  - --output-format=json
  - --allowedTools=Bash,Read,Edit,Write,Glob,Grep
task_on_stdin: true
environment:
  ANTHROPIC_BASE_URL: "{{ url }}"
  ANTHROPIC_API_KEY: "{{ key }}"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  DISABLE_AUTOUPDATER: "1"
  DISABLE_TELEMETRY: "1"
