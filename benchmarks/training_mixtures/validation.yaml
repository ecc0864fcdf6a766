# Words and styles of no other space, for choosing among ways to train without the unseen one.
format: 1
extends: paper
defaults:
  prompt:
    rules:
      - Whatever is asked gets done through the listed commands.
      - Trust what a command prints, and nothing that it did not print.
      - Sketch your approach if you are asked to.
      - Sign off in a sentence once the job is over.
components:
  S:
    S0:
      prompt:
        system: "MEMO to the duty clerk\n{% for rule in rules %}>> {{ rule }}\n{% endfor %}"
    S1:
      prompt:
        system: |
          def clerk(job):
              """Handles one job from the queue, then exits.

          {% for rule in rules %}
              :invariant: {{ rule }}
          {% endfor %}
              """
    S2:
      prompt:
        system: |
          Good morning, and welcome to your first shift. Jobs reach this counter singly, and most
          take a minute. Four habits will see you through. {{ rules | join(' Next: ') }}
  T:
    T0:
      tools: &styled
        naming: canonical
        case: {$one_of: [kebab, camel, upper_snake]}
        prefix: {$one_of: [x-, cmd0-, zz9_]}
        suffix: {$one_of: [-now, _beta, "2"]}
        argument_case: {$one_of: [camel, upper_snake]}
        description: "[command] {{ description }}"
    T1:
      tools:
        <<: *styled
        order: shuffled
        distractors:
          - &lights {name: dim_lights, description: Dims the lamp on your counter., reply: Dimmed.}
          - &bell {name: ring_bell, description: Rings a bell that nobody hears., reply: Rung.}
          - &badge {name: print_badge, description: Prints your own name badge., reply: Printed.}
    T2:
      tools:
        <<: *styled
        naming: coded
        argument_naming: canonical
        order: shuffled
        distractors:
          - *lights
          - *bell
          - *badge
          - {name: water_plant, description: Waters the plant by the door., reply: Watered.}
          - {name: wind_clock, description: Winds the clock on the wall., reply: Wound.}
          - {name: sharpen_pencil, description: Sharpens your pencil., reply: Sharpened.}
  O:
    O0:
      observation: {template: "<<< {{ output }} >>>"}
    O1:
      observation: {template: "job#{{ pid }} ... {{ duration_ms }}ms ... printed:\n{{ output }}\n(eof)"}
    O2:
      observation: {template: "field,value\ncommand,{{ tool }}\nprinted,{{ output }}\nrc,{{ exit_code }}"}
  W:
    W1:
      workflow: {plan: &plan "Sketch your approach before you touch anything.", proceed: &go "Off you go."}
    W2:
      workflow: {plan: *plan, proceed: *go}
