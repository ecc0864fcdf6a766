format: 1
defaults:
  prompt:
    system: |
      Reply with <think>your reasoning</think><action>one action</action>.
      {% if 'note' in names %}
      note [text] saves an insight.
      {% endif %}
  protocol:
    form: action
    lower_case: true
    verbs: {note: note, track: track}
    answer_verb: finish
  context:
    recent_actions: 10
    rebuild: |
      Objective: {{ task }}
      Observation: {{ observation or views.start }}
      Recent actions: {{ actions | join('; ') or 'none' }}
      {% if result != observation %}
      Feedback: {{ result }}
      {% endif %}
      {% if views.notes %}
      Notes: {{ views.notes | join(', ') }}
      {% endif %}
  errors:
    format_error: "Invalid reply: {{ problem }}."
    unknown_tool: Unknown action.
    bad_arguments: "Invalid action: {{ problem }}."
    not_run: Not run.
components:
  R:
    R0: {title: think and act}
