format: 1
name: sample
version: 1.10
program: sample
arguments: [run]
task_on_stdin: true
native_tools: false
environment:
  WINDOW: "{{ context_tokens }}"
  QUIET: true
files:
  .config/sample.toml: url = "{{ url }}"
