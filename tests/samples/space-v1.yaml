format: 1
defaults:
  prompt:
    rules: [Finish the task.]
  errors:
    format_error: "Unreadable: {{ problem }}."
    unknown_tool: "The tools are {{ tools | join(', ') }}."
    bad_arguments: "{{ tool }}: {{ problem }}."
    not_run: Not run.
components:
  S:
    title: system prompt
    S0:
      prompt:
        system: |
          You are an agent in a café.
          {{ rules | join(' ') }}
    S1: {prompt: {system: "Rules: {{ rules | join(' ') }}"}}
  O:
    O0: {title: raw}
    O1: {observation: {limit: 100}}
sets:
  pair: [S0O0, S1O1]
