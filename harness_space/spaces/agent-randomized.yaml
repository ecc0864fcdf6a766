# `randomized` for an agent that has a loop of its own, as `agent` is for `paper`.
# No output is cut, since the agent's tools could not read the file with the rest.
format: 1
extends: randomized
defaults:
  errors:
    format_error: "Invalid tool call: {{ problem }}"
    unknown_tool: "Unknown tool. Available: {{ tools | join(', ') }}"
    bad_arguments: "Invalid input for {{ tool }}: {{ problem }}. Fields: {{ arguments | tojson }}"
    not_run: Skipped.
components:
  S:
    S0: &no_rules {prompt: {rules: null}}
    S1: *no_rules
    S2: *no_rules
  O:
    O0: &uncut {observation: {$one_of: null}}
    O1: *uncut
    O2: *uncut
  C: null
  W: null
