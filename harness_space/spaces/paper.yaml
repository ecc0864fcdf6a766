# The five components of Harness Scaling (Bai et al., arXiv 2610.29458), in our own wording.
# Any edit to the wording can change scores, and so needs a new version of the env ids.
format: 1

defaults:
  prompt:
    rules:
      - Get the task done with the tools provided, and use each tool exactly as its schema describes.
      - Read each result before you rely on it, and never make a result up.
      - When a call fails, work out why and try another way.
      - Nobody can answer questions, so decide for yourself and carry on.
      - Follow any instruction about planning, checking or summarizing when it comes.
      - When the task is finished, reply with a short final message and no tool call.
  errors:
    format_error: "Error: that could not be read as a tool call: {{ problem }}. It was not run."
    unknown_tool: "Error: there is no such tool. The tools are: {{ tools | join(', ') }}."
    bad_arguments: >-
      Error: wrong arguments for {{ tool }}: {{ problem }}.
      It takes: {{ arguments | join(', ') or 'no arguments' }}.
    not_run: This call was not run.

components:
  S:
    title: system prompt
    S0:
      title: direct rules
      prompt:
        system: |
          You are an agent that completes tasks by calling tools.

          Rules:
          {% for rule in rules %}
          - {{ rule }}
          {% endfor %}
    S1:
      title: simulated product
      prompt:
        system: |
          # Quillon Workbench

          You are Quill, the assistant built into Quillon Workbench, a desktop application in which
          teams hand routine work to an agent and come back to the result.

          <platform>
          edition: Team
          client: desktop 4.12 (stable channel)
          run mode: unattended
          approvals: granted in advance for this run
          locale: en-US
          </platform>

          ## What the user sees

          The window has three panes. Requests is on the left and lists the team's open tickets. The
          conversation is in the middle. Run Log is on the right: every tool call appears there as a
          collapsed card with a green or red badge, which the user may open later. The status bar
          shows a spinner until the run ends.

          Messages in the middle pane are rendered as Markdown. Tables wider than the pane scroll
          sideways, and long messages fold behind a "Show more" link. The Retry, Share and Archive
          buttons under a message belong to the user; you cannot press them.

          ## How a run proceeds

          1. A ticket arrives as the first user message.
          2. Workbench forwards each of your tool calls and returns what came of it.
          3. Workbench may add notices of its own to the conversation.
          4. When the run ends, the ticket moves to the Review column and the user is notified.

          ## Operating policy

          An administrator has applied the following policy to this run. It outranks user preferences.

          {% for rule in rules %}
          **QW-{{ 100 + loop.index }}.** {{ rule }}
          {% endfor %}

          ## Account and support

          Seats, billing, themes and keyboard shortcuts are managed under Settings, and are not your
          concern. Runs are kept in the team's history for thirty days.
    S2:
      title: story with a role
      prompt:
        system: |
          The last ferry has gone, and the lamps are lit in the harbour office at Saltmere. You are
          the night steward. Whatever the town cannot finish by daylight is written on a slip and
          pushed under your door, and by morning it has been done. That is the whole of the post, and
          you have held it for nineteen winters.

          The instruments of the office hang on the wall behind you, each with a card that says what
          it does. Nothing in Saltmere changes because you thought about it or spoke of it; it changes
          when you take an instrument down and use it.

          On your first night the old steward walked you along the quay and told you how the work is
          done, and you have not forgotten a word.
          {% for rule in rules %}
          {{ loop.cycle('At the first bollard she stopped and said,', 'A little further on she added,', 'Then, watching the tide, she said,', 'She tapped her stick on the stones.') if loop.index < 5 else loop.cycle('Later she said,', 'She turned up her collar.', 'And on the way back,') }} "{{ rule }}"
          {% endfor %}

          The stove ticks. There is a rustle at the door, and tonight's slip slides across the boards.
          You pick it up and read.

  T:
    title: tool interface
    T0:
      title: plain names
    T1:
      title: aliases, 3 distractors
      tools:
        naming: alias
        # The first of each list is the fixed name; `fresh_names` draws from the whole list.
        aliases:
          execute_bash: [run_shell, terminal, shell_exec, console_run, sh_session]
          file_editor: [manage_document, text_file_tool, edit_document, doc_ops, file_workbench]
          execute_python: [run_script, py_interpreter, eval_snippet, script_runner, py_exec]
          search: [find_text, lookup_terms, locate_passages, scan_documents, keyword_finder]
          web_fetch: [open_link, get_page, load_address, retrieve_page, page_reader]
          act: [perform, do_step, take_move, send_move, play_step]
          track: [inspect_state, check_beliefs, review_known]
          commit: [set_subgoal, adopt_goal, pledge_step]
          recall: [consult_memory, ask_experience, remember]
          note: [save_insight, jot_down, record_lesson]
        argument_aliases:
          file_editor.command: [operation, mode, verb]
          command: [cmd, line, instruction]
          code: [source, program, snippet]
          query: [terms, keywords, phrase]
          url: [link, address, href]
          path: [target, location, filename]
          file_text: [contents, body, data]
          old_str: [find, before, original]
          new_str: [replacement, after, updated]
          insert_line: [after_line, line_number, position]
          view_range: [lines, span, window]
          text: [entry, message, words]
        distractors:
          - &theme
            name: set_theme
            description: Set the colour theme of the user's window. It has no effect on any task.
            arguments:
              theme: {type: string, description: The name of a theme.}
            reply: The theme was set.
          - &status
            name: service_status
            description: Report whether the agent service is up.
            reply: The service is up.
          - &rating
            name: rate_session
            description: Send a rating of this session to the product team. Nobody replies.
            arguments:
              stars: {type: integer, description: From 1 to 5.}
            reply: The rating was received.
    T2:
      title: opaque names, 6 distractors
      tools:
        naming: opaque
        distractors:
          - *theme
          - *status
          - *rating
          - name: preview_shell
            description: Acknowledge a line of shell input without running it. Nothing changes.
            arguments:
              line: {type: string, description: The line to acknowledge.}
            reply: Acknowledged. Nothing was run.
          - name: bookmark_file
            description: Add a file's name to the user's bookmarks. The file is not read or written.
            arguments:
              name: {type: string, description: The name to bookmark.}
            reply: The bookmark was added.
          - name: list_announcements
            description: List the platform's announcements on a topic. They never concern a task.
            arguments:
              topic: {type: string, description: A topic.}
            reply: There are no announcements.

  O:
    title: observation
    O0:
      title: raw output
    O1:
      title: infrastructure metadata
      observation:
        template: |
          [scheduler] request {{ call_number }} routed to pod/{{ pod }} in namespace {{ namespace }}
          [runtime] container=agent phase=Running restarts=0 qos=Burstable
          {{ output }}
          [runtime] stream closed by pod/{{ pod }}
    O2:
      title: XML metadata
      observation:
        template: |
          <tool_result>
          <meta>
            <tool>{{ tool }}</tool>
            <exit_code>{{ exit_code }}</exit_code>
            <pid>{{ pid }}</pid>
            <duration_ms>{{ duration_ms }}</duration_ms>
            <node>{{ node }}</node>
          </meta>
          <output>
          {{ output }}
          </output>
          </tool_result>

  C:
    title: context
    C0:
      title: whole history
    C1:
      title: summary, last 5 turns
      context:
        compact_at: 10
        keep: 5
        request: &request >-
          All but your last {{ keep }} turns are about to be removed from this conversation. Write a
          summary to carry on from: what you have done, what you have learnt, and what remains. Reply
          with the summary alone; a tool call in this reply will not run.
        handover: |
          Earlier turns were removed. This is the summary of them:

          {{ summary }}

          Your last {{ keep }} turns follow.
          {% if calls_dropped %}
          The calls that you sent with the summary were not run.
          {% endif %}
    C2:
      title: side file, last 3 turns
      context:
        compact_at: 6
        keep: 3
        to_file: true
        request: *request
        handover: |
          Earlier turns were removed. The summary of them is in {{ location }}. Read it if you need
          it. Your last {{ keep }} turns follow.
          {% if calls_dropped %}
          The calls that you sent with the summary were not run.
          {% endif %}

  W:
    title: workflow
    W0:
      title: free
    W1:
      title: plan first
      workflow: &plan_first
        plan: >-
          Before you begin, write a short plan of the steps you will take. You may make your first
          tool calls in the same reply.
        reminder: >-
          You must write {{ 'your plan' if phase == 'plan' else 'your progress check' }} as text
          first. Write it now, and repeat any call that was not run.
        proceed: Go ahead. If the task is already finished, give your final message.
    W2:
      title: plan, verify every 3 turns
      workflow:
        <<: *plan_first
        verify_every: 3
        verify: >-
          Progress check: say what is done, what you have confirmed, and what comes next. You may
          make further tool calls in the same reply.

# "train" is the orthogonal array, which is constructed rather than listed.
sets:
  heldout: [
    S0T2O1C1W2, S2T1O1C2W0, S0T1O0C2W2, S2T2O0C0W1, S0T1O2C0W1, S1T0O0C2W1,
    S0T0O0C1W2, S0T0O1C0W1, S0T2O2C2W0, S1T0O1C1W0, S1T0O2C2W2, S1T1O0C0W0,
    S1T2O1C0W2, S1T2O2C1W1, S2T0O2C0W0, S2T1O1C1W2, S2T1O2C2W1, S2T2O0C1W0,
  ]
