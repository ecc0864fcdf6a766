# The test space. Never train on it, and copy nothing from it into another space.
#
# Each realization works as the paper's of the same label does: as many distractors, compaction and
# checks at the same turns, and no cut in the output. Only words and styles are new, so that a drop
# from the paper's held-out set is down to them. Every tool name starts with a capital and has a
# separator, as none in the other spaces does. Any edit needs a new version of the env ids.
format: 1
extends: vocabularies/unseen.yaml

defaults:
  tools:
    mentions: >-
      (Cross-reference: {% for old, new in renamed.items() %}for {{ old }}, read
      {{ new }}{{ '.' if loop.last else '; ' }}{% endfor %})

components:
  S:
    title: system prompt
    S0:
      title: configuration files
      prompt:
        values: &values
          service: {$one_of: [Ardent, Basalt, Cinnabar, Dovetail, Escarp, Fathom, Gantry, Hollis]}
          owner: {$one_of: [Merriden Group, Vantor Holdings, Calloway and Finch, Ostrava Digital]}
          reference: {$one_of: ["0147", "0382", "1190", "2205", "3671", "4418"]}
        rule_order: &rule_order {$one_of: [family_first, family_last, mixed]}
        rules: &rules
          $some_of:
            - $one_of:
                - Work is carried out by invoking the declared operations, with inputs as declared.
                - The operations on offer are the sole means of acting; their signatures are binding.
            - $one_of:
                - What an operation returns is to be examined, and is never to be invented.
                - Statements of fact must rest on returned data.
            - $one_of:
                - After a rejected or failed invocation, establish the reason and correct for it.
                - A fault calls for a changed attempt, not an identical one.
            - $one_of:
                - Authority to proceed is already granted for the whole assignment.
                - The assignment is pursued to completion without waiting for sign-off.
            - $one_of:
                - Notices that request an outline, a report or a recap are to be honoured at once.
                - When an outline, a report or a recap is demanded, it takes precedence.
            - $one_of:
                - The assignment is closed by a written reply that invokes nothing.
                - A reply consisting of text alone is taken as the conclusion.
        system:
          $one_of:
            yaml: |
              agent:
                name: {{ service }}
                kind: tool-using assistant
                operator: {{ owner }}
              policy:
              {% for rule in rules %}
                - {{ rule | indent(4) }}
              {% endfor %}
            ini: |
              [agent]
              name = {{ service }}
              purpose = carry out the incoming assignment

              [policy]
              {% for rule in rules %}
              item{{ loop.index }} = {{ rule }}
              {% endfor %}
            json: |
              {
                "persona": "{{ service }}, an assistant that acts by invoking operations",
                "profile_id": "{{ reference }}",
                "directives": {{ rules | tojson(indent=2) | indent(2) }}
              }
        task: &task
          $one_of:
            ticket: "Ticket {{ reference }} | priority: normal | state: assigned to you\n\n{{ task }}"
            mail: "From: dispatch\nSubject: Assignment {{ reference }}\n\n{{ task }}"
            delimited: "-----BEGIN ASSIGNMENT-----\n{{ task }}\n-----END ASSIGNMENT-----"
            quoted: "The requester writes:\n\"\"\"\n{{ task }}\n\"\"\""
    S1:
      title: operating procedures
      prompt:
        values: *values
        rule_order: *rule_order
        rules: *rules
        task: *task
        system:
          $one_of:
            - |
              {{ owner }} - Standard Operating Procedure {{ reference }}
              Applies to: the automated operator "{{ service }}" (you)
            - |
              {{ service }} runbook, revision {{ reference }}
              Maintained by {{ owner }}. You are the operator that this runbook addresses.
        layout:
          $one_of:
            numbered: "§ {{ number }}  {{ title }}\n{{ body }}"
            underlined: "{{ title }}\n{{ '~' * (title | length) }}\n{{ body }}"
            wiki: "== {{ title }} ==\n{{ body }}"
        sections:
          Obligations:
            $one_of:
              lettered: |
                {% for rule in rules %}
                ({{ 'abcdefghijklmnopqrstuvwxyz'[loop.index0] if loop.index < 27 else loop.index }}) {{ rule }}
                {% endfor %}
              checklist: "{% for rule in rules %}[ ] {{ rule }}\n{% endfor %}"
              table: "| No. | Requirement |\n|---|---|\n{% for rule in rules %}| R{{ loop.index }} | {{ rule }} |\n{% endfor %}"
          $count: [3, 4, 5]
          $some_of:
            Purpose: >-
              This document sets out how assignments routed to {{ service }} are handled, so that
              outcomes are consistent from one shift to the next.
            Definitions: >-
              "Requester" means the party that raised an assignment. "Operation" means a function
              declared to the operator. "Invocation" means one use of an operation.
            Audit: >-
              Every invocation is written to a tamper-evident journal. Internal Audit samples the
              journal each quarter; no action by the operator is needed.
            Service levels: >-
              Availability is reported monthly to the service owner. Planned maintenance is announced
              five working days ahead and does not interrupt an assignment in progress.
            Document control: >-
              Printed copies are uncontrolled. Amendments are proposed to the change board of
              {{ owner }} and take effect on publication.
            Accessibility: >-
              Some requesters rely on screen readers. Meaning should not be conveyed by colour or by
              decorative symbols alone.
            Continuity: >-
              Should the primary site become unavailable, open assignments fail over to the standby
              site. The operator will notice no difference.
    S2:
      title: letters, calls and questions
      prompt:
        values: *values
        rule_order: *rule_order
        rules: *rules
        task: *task
        system:
          $one_of:
            letter: |
              Dear colleague,

              Welcome to {{ owner }}. I looked after the {{ service }} desk before you, and since we
              will not overlap I am leaving this letter. Assignments arrive one at a time. Most are
              simpler than they look, and the operations you have been issued are enough for them.

              Here is what I learnt early on. {{ rules[:3] | join(' ') }}

              The rest came with time. {{ rules[3:] | join(' ') }}

              With best wishes,
              Your predecessor
            questions: |
              {{ service }}: questions that new operators ask

              Q: What am I here for?
              A: You handle assignments on behalf of {{ owner }}.

              Q: Who sends them?
              A: Anyone in the organisation may. You will see them one at a time.

              Q: What is expected of me?
              {% for rule in rules %}
              {{ 'A: ' if loop.first else '   ' }}{{ rule }}
              {% endfor %}

              Q: Who maintains this page?
              A: The {{ service }} service owner, under reference {{ reference }}.
            transcript: |
              Excerpt from your induction call for {{ service }}, recording {{ reference }}.

              SUPERVISOR: Thanks for joining. I'll run through how we do things, and then your first
              assignment will come in.
              {% for rule in rules %}
              YOU: {{ loop.cycle('Go on.', 'Understood.', 'Right.') }}
              SUPERVISOR: {{ rule }}
              {% endfor %}
              YOU: That's all clear. I'm ready.

  T:
    title: tool interface
    T0:
      title: natural names in new styles
      tools: &natural
        naming: natural
        reword: true
        argument_case: {$one_of: [pascal, upper_snake, pascal_snake]}
        description:
          $one_of:
            summary_field: "Summary: {{ description }}"
            manual_page: "SYNOPSIS\n    ({{ arguments | map(attribute='name') | join(', ') }})\nBEHAVIOUR\n    {{ description }}"
            doc_comment: "/** {{ description }} */"
            stability_tag: "{{ description }} [stability: GA]"
        $one_of:
          constant: {case: upper_snake, prefix: {$one_of: [WORKBENCH_, SERVICE_, DESK_, HOST_]}}
          operation_id: {case: pascal, prefix: {$one_of: [Operations_, Runtime_, Gateway_]}}
          plugin_function: {case: pascal, prefix: {$one_of: [HostPlugin-, DeskPlugin-, Native-]}}
          versioned: {case: pascal_snake, suffix: {$one_of: [_V1, _V2, _R3]}}
    T1:
      title: natural names in new styles, 3 distractors
      tools:
        <<: *natural
        order: shuffled
        argument_order: shuffled
        distractors:
          $count: 3
          $some_of: &distractors
            - name: ping_broker
              description: Confirms that the message broker behind this service responds.
              reply: Broker responded.
            - name: describe_licence
              description: States the licence under which this service is operated.
              reply: Site licence, in good standing.
            - name: annotate_journal
              description: Appends a remark to the audit journal, which no one consults during an assignment.
              arguments:
                remark: {type: string, description: Free wording.}
              reply: Remark appended.
            - name: enumerate_feature_flags
              description: Names the experimental switches enabled for this service.
              reply: None enabled.
            - name: choose_console_font
              description: Alters the typeface of the supervisor's console.
              arguments:
                typeface: {type: string, description: Which typeface.}
              reply: Typeface altered.
            - name: consult_glossary
              description: Defines a term from the service's own operating procedure.
              arguments:
                term: {type: string, description: Which term.}
              reply: Term not in the glossary.
            - name: emit_heartbeat
              description: Signals to monitoring that the operator is alive. Purely optional.
              reply: Heartbeat accepted.
            - name: display_maintenance_calendar
              description: Gives upcoming maintenance windows for this service.
              reply: Nothing is planned.
            - name: tag_assignment
              description: Attaches a reporting tag to the current assignment, without advancing it.
              arguments:
                tag: {type: string, description: A single word.}
              reply: Tag attached.
            - name: estimate_tokens
              description: Tells whether some wording would fit in one model request.
              arguments:
                wording: {type: string, description: The wording to size up.}
              reply: It would fit.
    T2:
      title: coded names in new styles, 6 distractors
      tools:
        <<: *natural
        naming: coded
        order: shuffled
        argument_order: shuffled
        $one_of:
          constant: {case: upper_snake, prefix: {$one_of: [OP_, PROC_, RPC_]}}
          catalogue_number: {case: upper_snake, prefix: {$one_of: [Svc-, Endpoint-]}}
        distractors: {$some_of: *distractors, $count: 6}

  O:
    title: observation
    O0:
      title: fenced or ruled output
      observation:
        template:
          $one_of:
            fenced: "~~~text\n{{ output }}\n~~~"
            arrow: "=> {{ output }}"
            ruled: "--- begin ---\n{{ output }}\n--- end ---"
    O1:
      title: protocol headers
      observation:
        template:
          $one_of:
            http: |
              HTTP/1.1 {{ '422 Unprocessable Content' if exit_code else '200 OK' }}
              content-type: text/plain; charset=utf-8
              x-served-by: {{ node }}
              server-timing: total;dur={{ duration_ms }}

              {{ output }}
            front_matter: |
              +++
              operation = "{{ tool }}"
              sequence = {{ call_number }}
              fault = {{ 'true' if exit_code else 'false' }}
              +++
              {{ output }}
            job_log: |
              ##[group]Invocation {{ call_number }} of {{ tool }}, worker {{ pid }}
              {{ output }}
              ##[endgroup]
              ##[{{ 'error' if exit_code else 'section' }}]Step ended, code {{ exit_code }}
    O2:
      title: YAML, Python or Lisp records
      observation:
        template:
          $one_of:
            yaml: |
              invocation:
                operation: {{ tool }}
                outcome: {{ 'fault' if exit_code else 'normal' }}
                millis: {{ duration_ms }}
                body: |
                  {{ output | indent(4) }}
            python: >-
              InvocationRecord(operation='{{ tool }}', code={{ exit_code }}, worker={{ pid }},
              body={{ output | repr }})
            lisp: |
              (reply :operation {{ tool }} :code {{ exit_code }} :millis {{ duration_ms }}
                :body #<<BODY
              {{ output }}
              BODY
              )

  C:
    title: context
    C0:
      title: whole history
    C1:
      title: recap, last 5 turns
      context:
        compact_at: 10
        keep: 5
        $one_of:
          notice:
            request: &notice_request >-
              NOTICE 310 - Transcript rotation. Everything before the latest {{ keep }} exchanges will be
              archived. Submit a recap of actions, findings and open points. Invocations in that
              submission are void.
            handover: |
              NOTICE 311 - Transcript rotated. The recap on file reads:
              {{ summary }}
              {% if calls_dropped %}
              Invocations that came with it were void.
              {% endif %}
          logbook:
            request: &logbook_request >-
              Shift change is coming up, and your relief will see only {{ keep }} recent exchanges.
              Dictate a recap for the logbook: where matters stand and what is outstanding. Invoke
              nothing while you do.
            handover: |
              -----BEGIN LOGBOOK-----
              {{ summary }}
              -----END LOGBOOK-----
              {% if calls_dropped %}
              Invocations that came with this entry were void.
              {% endif %}
          event:
            request: &event_request |
              event: transcript.rotate
              retained_exchanges: {{ keep }}
              expected_reply: a written recap of actions, findings and open points; no invocations
            handover: |
              event: transcript.rotated
              {% if calls_dropped %}
              accompanying_invocations: void
              {% endif %}
              recap: |
                {{ summary | indent(2) }}
    C2:
      title: side file, last 3 turns
      context:
        compact_at: 6
        keep: 3
        to_file: true
        $one_of:
          notice:
            request: *notice_request
            handover: >-
              NOTICE 311 - Transcript rotated. Your recap is filed as {{ location }}, for consultation
              as required.{{ ' Invocations that came with it were void.' if calls_dropped else '' }}
          logbook:
            request: *logbook_request
            handover: >-
              You have the shift now. Should you want the logbook, it is kept in
              {{ location }}.{{ ' Invocations that came with its entry were void.' if calls_dropped else '' }}
          event:
            request: *event_request
            handover: |
              event: transcript.rotated
              recap_held_at: {{ location }}
              {% if calls_dropped %}
              accompanying_invocations: void
              {% endif %}

  W:
    title: workflow
    W0:
      title: free
      errors: &errors
        $one_of:
          fault_codes:
            format_error: FAULT E100 (unreadable invocation) - {{ problem }}
            unknown_tool: "FAULT E200 (undeclared operation) - declared: {{ tools | join(' | ') }}"
            bad_arguments: >-
              FAULT E300 (signature mismatch) - {{ problem }}; signature:
              {{ tool }}({{ arguments | join(', ') }})
            not_run: FAULT E400 (invocation withheld)
          compiler:
            format_error: "reply:1: fatal: {{ problem }}"
            unknown_tool: "reply:1: fatal: undefined operation\n  hint: candidates are {{ tools | join(' ') }}"
            bad_arguments: "reply:1: fatal: {{ problem }}\n  hint: declared as {{ tool }}({{ arguments | join(', ') }})"
            not_run: "reply:1: remark: invocation left unevaluated"
    W1:
      title: outline first
      errors: *errors
      workflow:
        $one_of:
          notice: &notice
            plan: >-
              NOTICE 100 - Method statement due. Set down in prose the course you intend to take.
              Invocations may accompany it.
            reminder: >-
              NOTICE 190 - The {{ 'method statement' if phase == 'plan' else 'interim report' }} is
              overdue. Invocations lacking it were withheld; submit it in prose and invoke them afresh.
            proceed: NOTICE 200 - Received. Resume the assignment, or close it if nothing is outstanding.
          event: &event
            plan: "event: assignment.opened\nexpected_reply: a written outline of your approach; invocations optional"
            reminder: "event: reply.rejected\nreason: no written {{ 'outline' if phase == 'plan' else 'report' }}; invocations were withheld and need resending"
            proceed: "event: reply.filed\nexpected_reply: further invocations, or the closing text"
          supervisor: &supervisor
            plan: "SUPERVISOR: Talk me through your intended approach. No need to wait for me afterwards."
            reminder: "SUPERVISOR: I heard nothing from you, so I withheld that. Say it in words and invoke it afresh."
            proceed: "SUPERVISOR: Fine by me. Press on, or sign off if that's everything."
    W2:
      title: outline, report every 3 turns
      errors: *errors
      workflow:
        verify_every: 3
        $one_of:
          notice:
            <<: *notice
            verify: >-
              NOTICE 150 - Interim report due. Set down what is accomplished, what is evidenced and what
              is outstanding. Invocations may accompany it.
          event:
            <<: *event
            verify: "event: milestone.reached\nexpected_reply: a written report on where matters stand; invocations optional"
          supervisor:
            <<: *supervisor
            verify: "SUPERVISOR: Where do matters stand? Tell me as you go, no need to pause."

sets:
  heldout: [
    S0T2O1C1W2, S2T1O1C2W0, S0T1O0C2W2, S2T2O0C0W1, S0T1O2C0W1, S1T0O0C2W1,
    S0T0O0C1W2, S0T0O1C0W1, S0T2O2C2W0, S1T0O1C1W0, S1T0O2C2W2, S1T1O0C0W0,
    S1T2O1C0W2, S1T2O2C1W1, S2T0O2C0W0, S2T1O1C1W2, S2T1O2C2W1, S2T2O0C1W0,
  ]
