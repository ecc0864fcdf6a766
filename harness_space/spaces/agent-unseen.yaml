# `unseen` for an agent that has a loop of its own, as `agent` is for `paper`. Never train on it.
format: 1
extends: unseen
defaults:
  errors:
    format_error: FAULT E100 (unreadable invocation) - {{ problem }}
    unknown_tool: "FAULT E200 (undeclared operation) - declared: {{ tools | join(' | ') }}"
    bad_arguments: "FAULT E300 - {{ problem }}; signature: {{ tool }}({{ arguments | join(', ') }})"
    not_run: FAULT E400 (invocation withheld)
components:
  S:
    S0: &no_rules {prompt: {rules: null}}
    S1: *no_rules
    S2: *no_rules
  C: null
  W: null
