# The reply format and turn prompt of EvoHarness-RL (Ning et al., arXiv 2608.05446), in our own
# wording, for HarnessBPE-ALFWorld-v0. Any edit to the wording can change scores.
format: 1

defaults:
  prompt:
    system: |
      You complete a task by taking one action a turn.
      {% for rule in rules %}
      {{ rule }}
      {% endfor %}

      Reply with your reasoning and then exactly one action:
      <think>your reasoning</think><action>the action</action>
      {% set hints = {'track': 'name', 'commit': 'subgoal', 'recall': 'question', 'note': 'insight'} %}
      {% for tool in tools if tool.name in hints and 'switched off' not in tool.description %}
      {% if loop.first %}

      These actions use your workspace, and change nothing in the task. Each takes a turn.
      {% endif %}
      - {{ tool.name }} [{{ hints[tool.name] }}]: {{ tool.description }}
      {% endfor %}
  protocol:
    form: action
    lower_case: true
    verbs: {track: track, commit: commit, recall: recall, note: note}
  context:
    recent_actions: 10
    rebuild: |
      Objective: {{ views.objective or task }}
      Observation: {{ views.observation or observation or 'none' }}
      {% if views.admissible %}
      Admissible actions: {{ views.admissible | join('; ') }}
      {% endif %}
      Recent actions: {{ actions | join('; ') or 'none' }}
      {% if views.workspace %}

      {{ views.workspace }}
      {% endif %}
  errors:
    format_error: "Your last reply was not valid: {{ problem }}."
    unknown_tool: There is no such action.
    bad_arguments: "Your last action was not valid: {{ problem }}."
    not_run: That action was not run.

components:
  R:
    title: reply format
    R0: {title: think and act}
