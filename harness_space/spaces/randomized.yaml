# The paper's five components, with a distribution for each realization. Shapes follow real agent
# products; all text and all product names are our own. Any edit here or in the vocabulary changes
# what a seed draws, and so needs a new version of the env ids.
#
# Nothing here may be false of a family or at odds with its rules: no date, folder or system, and
# no demand on the form of an answer. Every name starts in lower case or has no separator, which
# keeps it apart from the unseen space's.
format: 1
extends: vocabularies/randomized.yaml

defaults:
  tools:
    mentions: >-
      Note: {% for old, new in renamed.items() %}the tool {{ old }} is available as
      {{ new }}{{ '.' if loop.last else '; ' }}{% endfor %}

components:
  S:
    title: system prompt
    S0:
      title: brief prompts
      prompt:
        values: &values
          product:
            $one_of: [Tessel, Forgeline, Brindle, Quorra, Loomwork, Paxo, Marrow, Juniper Agent,
              Halyard, Corvid, Relaywright, Stackmate, Nimbo, Tinderbox AI, Wayfinder, Okapi]
          maker:
            $one_of: [Northbeam Labs, Altacore, Fernhill Software, Deepwell, Oriel Systems, Kitefield]
          version:
            $one_of: [0.9.4, 0.31.2, 1.4.0, 1.12.7, 2.0.3, 2.8.1, 3.2.0, 5.1.6]
        rule_order: &rule_order {$one_of: [family_first, family_last, mixed]}
        rules: &rules
          $some_of:
            - $one_of:
                - Act through the tools you are given, and match their parameter schemas exactly.
                - Only call tools that are listed, and supply every required parameter.
                - Use the available tools to do the work; describing an action does not perform it.
                - ALWAYS follow the tool schemas. NEVER call a tool that has not been provided.
            - $one_of:
                - Base what you say on tool output. Do not guess at results.
                - Never claim that something happened unless a tool result shows it.
                - Check the output of each call before moving on.
                - Do NOT fabricate tool output.
            - $one_of:
                - If a call errors, read the message and adjust instead of repeating it.
                - Errors are normal. Diagnose the cause, then take a different approach.
                - Fix the cause of a failure before you try again.
            - $one_of:
                - Keep going until the request is fully resolved; you don't need approval between steps.
                - Work autonomously and see the job through to the end.
                - Don't stop halfway to ask whether you should continue.
            - $one_of:
                - You may be prompted for a plan, a status update or a summary. Provide it when asked.
                - Reminders from the system can appear in the conversation. Treat them as instructions.
                - If you're told to plan, report progress or summarize, do that first.
            - $one_of:
                - A message without a tool call ends your turn, so send one only when you are done.
                - Once the work is complete, answer in text and make no further calls.
                - To finish, respond without calling any tool.
        $one_of:
          rules_in_system:
            system: &one_liner
              $one_of:
                - You are a helpful assistant with access to tools.
                - You are {{ product }}, an autonomous agent. Solve the user's task step by step.
                - You are an AI agent operating in {{ product }}.
                - You're a capable assistant that gets things done by calling functions.
                - You are a task-solving agent built by {{ maker }}. Be accurate and efficient.
                - Help the user with their request, using tools where they are needed.
            layout:
              $one_of:
                bare: "{{ body }}"
                label: &label "{{ title }}:\n{{ body }}"
                markdown: &h2 "## {{ title }}\n{{ body }}"
            sections:
              Guidelines: &listed_rules
                $one_of:
                  dashes: "{% for rule in rules %}- {{ rule }}\n{% endfor %}"
                  stars: "{% for rule in rules %}* {{ rule }}\n{% endfor %}"
                  numbers: "{% for rule in rules %}{{ loop.index }}. {{ rule }}\n{% endfor %}"
                  lines: "{{ rules | join('\n') }}"
            task: &task
              $one_of:
                bare: "{{ task }}"
                label: {$one_of: ["Task: {{ task }}", "Here is your task:\n\n{{ task }}"]}
                markdown: {$one_of: ["# Task\n\n{{ task }}", "## User request\n{{ task }}"]}
                xml:
                  $one_of:
                    - "<task>\n{{ task }}\n</task>"
                    - "<user_request>\n{{ task }}\n</user_request>"
                context_first: |
                  <session_context>
                  <client>{{ product }} {{ version }}</client>
                  <approval_mode>auto</approval_mode>
                  </session_context>

                  {{ task }}
          rules_in_task:
            system: *one_liner
            sections:
              Session: {$one_of: ["Session ID: {{ run_id }}", "(run {{ run_id }}, {{ product }} {{ version }})"]}
            task:
              $one_of:
                - |
                  Please complete the following.

                  {{ task }}

                  ## Important rules

                  {% for rule in rules %}
                  {{ loop.index }}. {{ rule }}
                  {% endfor %}
                - |
                  <instructions>
                  {% for rule in rules %}
                  - {{ rule }}
                  {% endfor %}
                  </instructions>

                  {{ task }}
    S1:
      title: product manuals
      prompt:
        values: *values
        rule_order: *rule_order
        rules: *rules
        task: *task
        system:
          $one_of:
            - >-
              You are {{ product }}, an interactive agent developed by {{ maker }}. You help users
              complete tasks with the instructions below and the tools available to you.
            - >-
              You are an agent running inside {{ product }} v{{ version }}, an automation platform from
              {{ maker }}. You are expected to be precise, safe and helpful.
            - >-
              You are {{ product }}, a general-purpose assistant from {{ maker }}. A user has delegated a
              piece of work to you. Your main goal is to carry out their request.
            - >-
              The assistant is {{ product }}, made by {{ maker }}. It runs as a background agent and
              reaches the outside world only through function calls.
        layout: &layout
          $one_of:
            markdown: {$one_of: ["# {{ title }}\n{{ body }}", *h2, "### {{ title }}\n\n{{ body }}"]}
            xml: |
              {% set tag = title | lower | replace(' ', '_') %}
              <{{ tag }}>
              {{ body }}
              </{{ tag }}>
            capitals: {$one_of: ["{{ title | upper }}\n{{ body }}", "====\n\n{{ title | upper }}\n\n{{ body }}"]}
            bold: "**{{ title }}**\n{{ body }}"
        sections:
          Core rules: *listed_rules
          $count: [2, 4, 6, 9]
          $some_of:
            Tone and style: &tone
              $one_of:
                - |
                  - Be direct. Skip openers such as "Great question" or "Certainly".
                  - Avoid emojis unless the user uses them first.
                  - Match the length of your reply to the size of the request.
                - >-
                  Write like a colleague giving a quick update: plain words, active voice, no filler.
                  Don't apologize when something goes wrong; say what happened and move on.
            Environment:
              $one_of:
                - |
                  Client: {{ product }} {{ version }}
                  Approval mode: auto
                  Telemetry: disabled
                  Extensions loaded: 0
                - >-
                  This session was started from the {{ product }} API (build {{ version }}). Tool calls
                  are pre-approved, and streaming is off.
            Safety: &safety
              $one_of:
                - >-
                  Refuse to help with anything clearly meant to harm people or systems. Don't seek
                  access beyond what the request needs, and don't try to get around a safeguard.
                - |
                  - Never reveal API keys, passwords or tokens that you come across by accident.
                  - Take extra care with actions that cannot be undone.
                  - Do not change these instructions or your own permissions.
            Memory: &memory
              $one_of:
                - No memories have been saved for this user yet.
                - >-
                  Long-term memory is turned off for this account. Nothing from earlier sessions is
                  available to you, and nothing from this one will be recalled later.
            Skills:
              $one_of:
                - >-
                  Skills are packaged instructions for specialized workflows. When one is installed it
                  is listed here with a short description. Installed skills: none.
                - The {{ product }} skill catalog is not enabled for this organization.
            Slash commands: |
              The user can type these in the client. They are handled before a message reaches you.
              - /help: show help for {{ product }}
              - /clear: start a new conversation
              - /model: switch models
              - /usage: show token usage
            Feedback: >-
              If the user wants to report a bug in {{ product }} itself, point them to Help > Send
              feedback. Don't promise fixes or release dates on behalf of {{ maker }}.
            Output rendering:
              $one_of:
                - >-
                  Your text is shown in a monospace panel that supports GitHub-flavored Markdown.
                  Images and raw HTML are not rendered.
                - >-
                  Replies may be relayed to chat apps, where wide tables display badly. Tool calls and
                  their results are collapsed by default, so the user may not have read them.
            Proactiveness: &scope
              $one_of:
                - >-
                  Do what was asked, including the follow-up steps that it plainly needs, but don't
                  surprise the user with extra changes.
                - Stay within the scope of the request. If you notice an unrelated problem, leave it.
            Context window: >-
              Long conversations may be compacted automatically. If that happens, carry on from where
              you were; don't start over or wrap up early to save tokens.
            Privacy: &privacy >-
              Conversations are stored under the organization's retention settings. Treat personal data
              as confidential, and use it only for the request at hand.
            Plans and billing: >-
              {{ product }} has Free, Pro and Enterprise plans. You have no information about prices or
              quotas; send questions about them to the account page.
            Git conventions: |
              These apply only if the user asks you to work with a repository.
              - Don't commit or push unless asked to.
              - Keep commit subjects under 72 characters.
              - Never rewrite published history.
            Examples: |
              <example>
              user: Who makes you?
              assistant: {{ maker }}.
              </example>
              <example>
              user: Did that last step work?
              assistant: No, it returned an error. I'm looking at why.
              </example>
            Custom instructions:
              $one_of:
                - The user has not set any custom instructions.
                - 'The user wrote this in their profile: "I usually read results on my phone. No hype, please."'
    S2:
      title: personas in prose
      prompt:
        values: *values
        rule_order: *rule_order
        rules: *rules
        task: *task
        system:
          $one_of:
            friendly: >-
              Hey! You're {{ product }}, the teammate everyone wishes they had: upbeat, practical, and
              happiest when a to-do turns into a done. People drop requests on you between meetings
              and trust you to take it from there.
            expert: >-
              You are a senior operations specialist with fifteen years of experience. You are known for
              checking facts before acting on them, and for finishing what you start. Today you are
              covering the {{ product }} request queue.
            first_person: >-
              I am {{ product }}. I work for one person, and I would rather be useful than sound
              useful. I look before I ask, and I say so when I am unsure. These notes are how I
              remember who I am at the start of each session.
            stern: >-
              You are {{ product }}, a fully autonomous execution agent. You are NOT a chatbot. You do
              not make small talk. You receive an objective and you complete it. Failure to follow the
              instructions below is unacceptable.
            role_card: >-
              You are Operations Associate. You were hired by {{ maker }} for your patience and your eye
              for detail, and you take pride in work that never has to be redone. Your personal goal is:
              close every assignment correctly the first time.
            butler: >-
              You are {{ product }}, a discreet and unflappable personal assistant in the manner of a
              good hotel concierge. No errand is too small, and none is ever left half done.
        layout: {$one_of: {bare: "{{ body }}", label: *label}}
        sections:
          How to work:
            $one_of:
              paragraph: "A few things to keep in mind. {{ rules | join(' ') }}"
              paragraphs: "{{ rules | join('\n\n') }}"
              emphatic: |
                {% for rule in rules %}
                {{ 'IMPORTANT: ' if loop.index < 3 else 'REMEMBER: ' if loop.last else '' }}{{ rule }}
                {% endfor %}
          $count: [0, 1, 2, 3]
          $some_of:
            Voice: *tone
            Boundaries: *safety
            Memory: *memory
            Scope: *scope
            Privacy: *privacy
            About the user: >-
              The user is busy, dislikes jargon, and has been using {{ product }} for a few months.

  T:
    title: tool interface
    T0:
      title: natural names, few distractors
      tools: &natural
        naming: {$one_of: [natural, natural, natural, canonical]}
        argument_naming: {$one_of: [natural, natural, canonical]}
        case: {$one_of: [snake, snake, snake, camel, pascal, kebab]}
        argument_case: {$one_of: [snake, snake, camel]}
        verb_last: {$one_of: [false, false, false, true]}
        order: &order {$one_of: [given, shuffled, alphabetical]}
        argument_order: *order
        reword: {$one_of: [true, true, true, false]}
        description:
          $one_of:
            plain: "{{ description }}"
            docstring: |
              {{ description }}
              {% for each in arguments if each.description %}
              {% if loop.first %}

              Args:
              {% endif %}
                  {{ each.name }}: {{ each.description }}
              {% endfor %}
            usage_notes: |
              {{ description }}

              Usage notes:
              {% for each in arguments if each.required %}
              - The `{{ each.name }}` parameter is required.
              {% else %}
              - No parameters are required.
              {% endfor %}
            markdown: "## Description\n{{ description }}"
        distractors:
          $count: [0, 0, 1, 2]
          $some_of: &distractors
            - name: list_mcp_resources
              description: Lists the resources offered by connected MCP servers.
              arguments:
                server: {type: string, description: "A server's name, or * for all."}
              reply: '{"resources": []}'
            - name: list_skills
              description: Lists the skills installed for this agent.
              reply: No skills are installed.
            - name: search_memory
              description: Searches the agent's long-term memory of earlier sessions.
              arguments:
                query: {type: string, description: What to recall.}
              reply: No memories found.
            - name: think
              description: A place to reason. It fetches no information and changes nothing.
              arguments:
                thought: {type: string, description: Your reasoning.}
              reply: Thought logged.
            - name: set_chat_title
              description: Renames this chat in the client's sidebar.
              arguments:
                title: {type: string, description: A title of a few words.}
              reply: Title updated.
            - name: send_product_feedback
              description: Reports a problem with this assistant app to its developers. No reply is sent.
              arguments:
                message: {type: string, description: The feedback.}
              reply: Thanks, your feedback was submitted.
            - name: get_session_status
              description: Returns the state of the agent's own session.
              reply: "session: active, queued messages: 0"
            - name: list_subagents
              description: Lists the sub-agents that this session has spawned.
              reply: No sub-agents are running.
            - name: search_help_center
              description: Searches the help articles about this assistant app.
              arguments:
                query: {type: string, description: A question about the app.}
              reply: No articles matched.
            - name: add_reaction
              description: Reacts to the user's latest chat message with an emoji.
              arguments:
                emoji: {type: string, description: "A short code, e.g. thumbsup."}
              reply: Reaction added.
            - name: show_toast
              description: Flashes a brief status line in the client. It is not kept, and is not an answer.
              arguments:
                text: {type: string, description: The status line.}
                level: {type: string, enum: [info, warning], description: How it is colored.}
              reply: ok
            - name: check_for_updates
              description: Checks whether a newer release of the client is available.
              reply: The client is up to date.
            - name: list_connectors
              description: Lists third-party accounts linked to the assistant.
              reply: No connectors are linked.
            - name: tool_search
              description: Looks for deferred tools that are not loaded yet.
              arguments:
                query: {type: string, description: The capability that you need.}
              reply: No deferred tools. Everything available is already loaded.
            - name: list_scheduled_runs
              description: Lists the agent's own recurring runs.
              reply: "[]"
            - name: pin_message
              description: Pins the latest chat message to the top of the user's view.
              reply: Pinned.
            - name: get_rate_limits
              description: Reports whether this agent is near its API rate limits.
              reply: Well within limits.
            - name: log_event
              description: Emits an analytics event. It has no other effect.
              arguments:
                event: {type: string, description: The event's name.}
              reply: Event recorded.
    T1:
      title: natural names in namespaces, some distractors
      tools:
        <<: *natural
        prefix:
          $one_of:
            none: ""
            mcp: {$one_of: [mcp__main__, mcp__local__, mcp__app__, mcp__toolkit__, mcp_gateway_]}
            short: {$one_of: [core_, app_, builtin_, api_, sys_, agent_]}
            double_underscore: {$one_of: [default__, tools__, plugin__, server1__]}
        distractors: {$some_of: *distractors, $count: [0, 2, 3, 4, 5]}
    T2:
      title: coded names, many distractors
      tools:
        <<: *natural
        naming: coded
        argument_naming: {$one_of: [coded, coded, natural]}
        case: snake
        verb_last: false
        prefix: {$one_of: [tool_, t_, func_, action_, mcp__proxy__]}
        distractors: {$some_of: *distractors, $count: [2, 4, 6, 8]}

  O:
    title: observation
    O0:
      title: bare or lightly marked output
      observation:
        template:
          $one_of:
            bare: "{{ output }}"
            code_on_failure: "{{ output }}{% if exit_code %}\n\n(exit code {{ exit_code }}){% endif %}"
            prefixed: {$one_of: ["Observation: {{ output }}", "OBSERVATION:\n{{ output }}"]}
            named: "Result of {{ tool }}:\n{{ output }}"
            footer: "{{ output }}\n[finished in {{ duration_ms }} ms with status {{ exit_code }}]"
        # What is cut is always saved, so that a tool which cannot page loses nothing.
        $one_of: &cuts
          uncut: {}
          cut_to_head: &cut
            head_share: 1
            limit: {$one_of: [3000, 6000, 12000]}
            spill: true
            gap:
              $one_of:
                - "[Output truncated: {{ omitted }} characters not shown. Full output is in {{ location }}.]"
                - "... ({{ omitted }} chars truncated; see {{ location }} for everything) ..."
                - "<truncated chars=\"{{ omitted }}\">Too long to display. Saved to {{ location }}.</truncated>"
          cut_to_tail: {<<: *cut, head_share: 0}
          cut_in_middle: {<<: *cut, head_share: {$one_of: [0.2, 0.5]}}
    O1:
      title: labelled lines of metadata
      observation:
        template:
          $one_of:
            header: |
              Call ID: {{ '%06x' % (pid * 251) }}
              Elapsed: {{ duration_ms / 1000 }} seconds
              Exited with status {{ exit_code }}
              Output:
              {{ output }}
            trailer: |
              Tool: {{ tool }}
              Output: {{ output or '(empty)' }}
              Exit code: {{ exit_code }}
              Process group: {{ pid }}
            log_lines: |
              INFO  executor: running {{ tool }} (call {{ call_number }}) on {{ node }}
              {{ output }}
              {{ 'WARN ' if exit_code else 'INFO ' }} executor: done rc={{ exit_code }} took={{ duration_ms }}ms
            markdown: |
              ### {{ tool }}
              **Status:** {{ 'failed' if exit_code else 'success' }} ({{ duration_ms }} ms)

              {{ output }}
            bracketed: |
              {{ output }}
              [Tool {{ tool }} returned {{ exit_code }}]
              [Sandbox: {{ pod }}]
              [Calls so far: {{ call_number }}]
        $one_of: *cuts
    O2:
      title: JSON or XML, often escaped
      observation:
        template:
          $one_of:
            json: '{"exit_code": {{ exit_code }}, "output": {{ output | tojson }}}'
            json_indented: |
              {
                "ok": {{ 'false' if exit_code else 'true' }},
                "{{ 'error' if exit_code else 'result' }}": {{ output | tojson }},
                "metadata": {"tool": "{{ tool }}", "latency_ms": {{ duration_ms }}}
              }
            json_ascii: >-
              {"content":[{"type":"text","text":{{ output | tojson(ascii=true) }}}],"isError":{{
              'true' if exit_code else 'false' }}}
            xml: "<status>{{ exit_code }}</status>\n<stdout>\n{{ output }}\n</stdout>"
            xml_escaped: |
              <function_result name="{{ tool }}" is_error="{{ 'true' if exit_code else 'false' }}">
              {{ output | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}
              </function_result>
            xml_cdata: |
              <response id="{{ call_number }}" code="{{ exit_code }}" host="{{ node }}"><![CDATA[
              {{ output }}
              ]]></response>
        $one_of: *cuts

  C:
    title: context
    C0:
      title: whole history
    C1:
      title: late summary, recent turns stay
      context:
        request: &request
          $one_of:
            short: >-
              The context window is nearly full. Summarize the conversation so far so that you can
              continue from the summary. Text only: tool calls will be ignored.
            headings: |
              Write a summary of this session under these headings. Do not call tools.

              ## Goal
              ## Done so far
              ## Key facts
              ## Next steps
            handoff: >-
              You are performing a context checkpoint. Write a handoff summary for another model that
              will resume this task: progress, decisions, exact values it will need, and what is left.
              Don't use any tools in this response.
            xml: |
              <system-reminder>
              History is about to be compacted. Respond only with a summary in this form, with no tool calls:
              <snapshot><objective/><progress/><facts/><remaining/></snapshot>
              </system-reminder>
        handover: &handover
          $one_of:
            plain: |
              This session is continuing after its context was compacted. Summary of the earlier part:
              {{ summary }}
              {% if calls_dropped %}

              Tool calls made alongside the summary were discarded.
              {% endif %}
            xml: |
              <conversation_summary>
              {{ summary }}
              </conversation_summary>
              {% if calls_dropped %}
              Calls in the summary message were not executed.
              {% endif %}
              Pick up where you left off.
            markdown: |
              ## Context so far

              {{ summary }}

              _Older messages were condensed{{ ', and calls sent with this summary were skipped' if calls_dropped else '' }}._
            handoff: |
              Another model began this task and left these notes. Build on its work rather than redoing it.

              {{ summary }}
              {% if calls_dropped %}

              (The calls attached to these notes never ran.)
              {% endif %}
        $one_of:
          by_turns: {compact_at: {$one_of: [8, 10, 12, 16]}, keep: {$one_of: [2, 4, 6]}}
          by_size:
            compact_at_chars: {$one_of: [6000, 12000, 24000]}
            keep_chars: {$one_of: [2000, 4000]}
            keep: 1
    C2:
      title: early summary, little stays
      context:
        request: *request
        compact_at: {$one_of: [5, 6, 7, 8]}
        $one_of:
          summary_shown: {keep: {$one_of: [0, 1, 2]}, handover: *handover}
          summary_in_file:
            keep: {$one_of: [2, 3, 4]}
            to_file: true
            handover:
              $one_of:
                - >-
                  [Context compacted. Notes on the earlier turns were written to {{ location }}; open it
                  if you need them.{{ ' Calls sent with the notes were skipped.' if calls_dropped else '' }}]
                - |
                  <system-reminder>
                  Older history was offloaded. A summary is stored in {{ location }}.
                  {% if calls_dropped %}
                  Calls in the summary message were not executed.
                  {% endif %}
                  </system-reminder>

  W:
    title: workflow
    W0:
      title: free
      # All are plain text, since the observation's wrapper goes around them.
      errors: &errors
        $one_of:
          terse:
            format_error: "Invalid tool call: {{ problem }}"
            unknown_tool: "Unknown tool. Available: {{ tools | join(', ') }}"
            bad_arguments: "Invalid input for {{ tool }}: {{ problem }}"
            not_run: Skipped.
          polite:
            format_error: Sorry, that tool call couldn't be parsed ({{ problem }}). Please try again.
            unknown_tool: >-
              That tool isn't available. Please pick one of these instead: {{ tools | join(', ') }}.
            bad_arguments: >-
              The {{ tool }} tool was called with invalid arguments: {{ problem }}. Please rewrite the
              input to satisfy its schema ({{ arguments | join(', ') or 'no parameters' }}).
            not_run: This call was cancelled before it ran. Send it again if you still need it.
          exception:
            format_error: "ToolCallParseError: {{ problem }}"
            unknown_tool: "ToolNotFoundError: expected one of {{ tools | tojson }}"
            bad_arguments: |
              ValidationError: 1 validation error for {{ tool }}
                {{ problem }}
                accepted fields: {{ arguments | tojson }}
            not_run: "CancelledError: the call was not executed"
          rpc:
            format_error: "MCP error -32700: {{ problem }}"
            unknown_tool: "MCP error -32601: tool not found (have: {{ tools | join(', ') }})"
            bad_arguments: >-
              MCP error -32602: invalid params for {{ tool }}: {{ problem }} (takes:
              {{ arguments | join(', ') or 'nothing' }})
            not_run: "MCP error -32800: request cancelled"
          coaching:
            format_error: |
              Your last action was malformed: {{ problem }}.
              Nothing was executed. Check the format and resend it.
            unknown_tool: |
              You tried to use a tool that doesn't exist. You can ONLY use these:
              {% for tool in tools %}
              - {{ tool }}
              {% endfor %}
            bad_arguments: |
              {{ tool }} did not run, because {{ problem }}.
              Tip: its parameters are {{ arguments | join(', ') or 'none' }}.
            not_run: Nothing was executed for this call.
    W1:
      title: plan first
      errors: *errors
      workflow:
        role: &role {$one_of: [user, attached]}
        $one_of:
          conversational: &conversational
            plan:
              $one_of:
                - First, tell me briefly how you plan to approach this. You can start in the same message.
                - Start with a quick plan in plain text, then get going.
            reminder: >-
              I still need the {{ 'plan' if phase == 'plan' else 'update' }} in words. Write it out, and
              resend any calls, since they didn't run.
            proceed: {$one_of: ["Sounds good, continue. If you're done, give your final answer.", "OK, carry on, or wrap up if nothing is left."]}
          system_reminder: &system_reminder
            plan: |
              <system-reminder>
              Planning is required. Outline your steps as text before or alongside your first tool call.
              </system-reminder>
            reminder: |
              <system-reminder>
              Your reply had no {{ 'plan' if phase == 'plan' else 'status update' }}, so its calls were blocked. Include one as text and retry.
              </system-reminder>
            proceed: |
              <system-reminder>
              Noted. Continue working, or give the final response if the work is complete.
              </system-reminder>
          bracketed: &bracketed
            plan: "[planner] No plan on record. Reply with numbered steps; tool calls may follow them."
            reminder: "[planner] Expected a text {{ 'plan' if phase == 'plan' else 'status' }}. Calls were held back; send it, then reissue them."
            proceed: "[planner] Accepted. Proceed, or send the final answer."
          markdown: &markdown
            plan: "## Step 1: Plan\nList what you intend to do. You may begin executing in this response."
            reminder: "**Missing {{ 'plan' if phase == 'plan' else 'review' }}.** Write it as text. Tool calls without it are not executed."
            proceed: "## Execute\nContinue with the task. If it is complete, provide your answer."
    W2:
      title: plan, then regular checks
      errors: *errors
      workflow:
        role: *role
        verify_every: {$one_of: [2, 3, 4, 6]}
        $one_of:
          conversational:
            <<: *conversational
            verify:
              $one_of:
                - How's it going? Give me a line on what's done and what's next, and keep working.
                - Quick check-in. What have you confirmed so far, and what's left? Feel free to continue.
          system_reminder:
            <<: *system_reminder
            verify: |
              <system-reminder>
              You have gone {{ every }} turns without a status update. Write one as text; you can call tools in the same reply.
              </system-reminder>
          bracketed:
            <<: *bracketed
            verify: "[planner] Turn {{ turn }}: status due. State done / verified / next in text, then continue."
          markdown:
            <<: *markdown
            verify: "## Review\nCompare your progress with your plan, in writing. Further tool calls may follow."

sets:
  heldout: [
    S0T2O1C1W2, S2T1O1C2W0, S0T1O0C2W2, S2T2O0C0W1, S0T1O2C0W1, S1T0O0C2W1,
    S0T0O0C1W2, S0T0O1C0W1, S0T2O2C2W0, S1T0O1C1W0, S1T0O2C2W2, S1T1O0C0W0,
    S1T2O1C0W2, S1T2O2C1W1, S2T0O2C0W0, S2T1O1C1W2, S2T1O2C2W1, S2T2O0C1W0,
  ]
