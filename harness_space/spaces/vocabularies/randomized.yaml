# The words from which the randomized space makes names, and its other descriptions of the
# bundled tools.
format: 1
defaults:
  tools:
    vocabulary:
      argument_stems: [arg, p, param]
      verbs:
        get: [get, fetch, retrieve, read]
        fetch: [fetch, get, retrieve]
        read: [read, view, load]
        retrieve: [retrieve, get, fetch]
        show: [show, view]
        view: [view, show, read]
        list: [list, show]
        find: [find, lookup, search]
        lookup: [lookup, find, get]
        search: [search, find, query]
        create: [create, add, new, make]
        add: [add, insert]
        make: [make, create]
        write: [write, save]
        save: [save, write]
        update: [update, edit, modify, change]
        edit: [edit, update, modify]
        modify: [modify, update, change, edit]
        change: [change, update, modify]
        set: [set, update]
        delete: [delete, remove]
        remove: [remove, delete]
        cancel: [cancel, abort]
        run: [run, exec, execute]
        execute: [execute, run, exec]
        send: [send, submit]
        check: [check, verify]
        calculate: [calculate, compute, calc]
        compute: [compute, calculate]
        start: [start, begin]
        stop: [stop, end]
        copy: [copy, clone]
        move: [move, transfer]
        merge: [merge, combine]
        convert: [convert, transform]
        exchange: [exchange, swap]
      nouns:
        id: [id, identifier]
        ids: [ids, identifiers, id_list]
        query: [query, q, search_query]
        text: [text, content]
        content: [content, text]
        message: [message, msg]
        path: [path, filepath]
        url: [url, uri]
        email: [email, email_address]
        phone: [phone, phone_number]
        company: [company, organization, org]
        zip: [zip, zip_code, postal_code]
        city: [city, town]
        reason: [reason, why]
        summary: [summary, description]
        expression: [expression, expr]
        number: [number, num]
        quantity: [quantity, qty]
        directory: [directory, dir, folder]
        title: [title, heading]
        limit: [limit, max]
      known:
        - of: >-
            Run a line or script in a bash shell. The shell persists: its folder, variables and
            background jobs carry over between calls. It has no terminal and no network.
          names: [bash, shell, exec, run_command, exec_command, run_terminal_cmd, shell_command]
          texts:
            - >-
              Executes a bash command or script in a persistent shell. The working folder, variables
              and background jobs carry over between calls. No terminal is attached and there is no
              network.
            - >-
              Runs bash. One shell session persists across calls, so cd, exported variables and
              background jobs carry over. Interactive programs will not work (no terminal), nor will
              the network.
            - >-
              Send a line or a whole script to a bash shell and get its output. State persists from
              call to call: folder, variables, background jobs. The shell has no terminal and no
              network access.
        - of: What bash should run.
          names: [command, script, shell_command, bash_command]
          texts:
            - The bash command to run.
            - Command line or script for bash to run.
        - of: View, create or edit a text file, or list a folder.
          names: [edit, editor, text_editor, file_tool, edit_file, files]
          texts:
            - Views, creates and edits text files. Given a folder, it can list what is inside.
            - 'File tool: view a text file, create one, edit one in place, or list a folder.'
            - Use this to view or create a text file, to edit part of one, or to list a folder.
        - of: >-
            view shows a file with line numbers, or lists a folder. create writes a whole file,
            replacing any that exists. str_replace swaps a passage that occurs exactly once. insert
            adds lines.
          names: [action, op, command, subcommand]
          texts:
            - >-
              One of: view (shows a file with line numbers, or lists a folder), create (writes a
              whole file, replacing any that exists), str_replace (swaps a passage that occurs
              exactly once), insert (adds lines).
        - of: The file or folder, absolute or relative to the workspace.
          names: [path, file_path, file, target_file]
          texts:
            - Path of the file or folder. A relative one starts at the workspace.
        - of: 'For create: the whole content.'
          names: [content, text, file_content]
          texts:
            - The whole content to write (create only).
        - of: 'For str_replace: the exact passage to take out.'
          names: [old_string, old_text, search_text]
          texts:
            - The exact passage to take out (str_replace only).
        - of: 'For str_replace and insert: the text to put in.'
          names: [new_string, new_text, replace_text]
          texts:
            - The text to put in (str_replace and insert).
        - of: 'For insert: the line to insert after; 0 is the top of the file.'
          names: [line, insert_after, line_no]
          texts:
            - Number of the line to insert after, or 0 for the top of the file (insert only).
        - of: 'For view: the first and last line to show, from 1; -1 is the end.'
          names: [range, line_range, view_lines]
          texts:
            - First and last line to show, counted from 1, with -1 for the end (view only).
        - of: >-
            Run a Python 3 program in the shell's current folder and show what it prints. Each call
            starts a new interpreter, so only files carry over.
          names: [python, run_python, python_exec, code_interpreter, run_code]
          texts:
            - >-
              Runs a Python 3 program in the shell's current folder and returns what it prints.
              Every call gets a new interpreter; files carry over, variables do not.
            - >-
              Python 3 interpreter. The program starts in the shell's current folder, and you see
              what it prints. Each call is a new process, so save to files whatever you need again.
        - of: The program's source.
          names: [code, python_code, script, src]
          texts:
            - Source of the Python program.
            - The program to run, as source text.
        - of: >-
            Find the workspace files and saved web pages that best match some words, with the
            matching lines. There is no network, so this does not cover the live web.
          names: [search_files, workspace_search, find_in_files, local_search, search_workspace]
          texts:
            - >-
              Searches workspace files and saved web pages for some words, and returns the best
              matches with their matching lines. It does not cover the live web, as there is no
              network.
            - >-
              Keyword search over the workspace's files and any saved web pages. Shows the best
              matches and the lines that match your words. No network: the live web is not searched.
        - of: Look up some words on the live web, and list the pages that match.
          names: [web_search, search_web, internet_search]
          texts:
            - Searches the live web for some words and lists the pages that match.
        - of: The words to look for.
          names: [query, q, search_query, search_terms]
          texts:
            - Words to look for.
            - The search words to look for, separated by spaces.
        - of: >-
            Show a web page that was saved with this task, or a workspace file given as file://.
            There is no network, so no other page can be had.
          names: [fetch, fetch_url, read_url, fetch_page, view_page]
          texts:
            - >-
              Returns a web page that was saved with this task; a file:// address shows a workspace
              file. No other page is available, because there is no network.
            - >-
              Opens a saved web page by its address, or a workspace file given as file://. Only
              pages saved with this task can be had: there is no network.
        - of: >-
            Show a live web page from one of the permitted hosts, a page that was saved with this
            task, or a workspace file given as file://.
          names: [fetch, fetch_url, read_url, fetch_page]
          texts:
            - >-
              Returns a live web page from a permitted host, a page saved with this task, or a
              workspace file given as file://.
        - of: The page's address.
          names: [url, uri, page_url]
          texts:
            - Address of the page.
        - of: Do one thing in the household, and see what happens.
          names: [step, take_action, do_action, send_command, game_action, interact, env_step]
          texts:
            - Performs one action in the household and returns what happens.
            - Send one command to the household game, and see what happens next.
            - Does one thing in the household. The result tells you what happens.
        - of: What to do, such as 'go to shelf 1'.
          names: [action, command, input, game_command]
          texts:
            - The action to do, e.g. 'go to shelf 1'.
            - 'What to do next. Example: ''go to shelf 1''.'
        - of: Show a side file that was saved for you earlier in this conversation.
          names: [read_saved_file, open_side_file, get_saved_text, load_note]
          texts:
            - Returns a side file that was saved for you earlier in this conversation.
            - Reads back a side file saved earlier in the conversation.
        - of: What the side file is called.
          names: [name, file_name, file]
          texts:
            - Name of the side file.
        - of: 'List matching contacts: those that hold every one of some words, in any field.'
          names: [search_contacts, find_contacts, query_contacts, find_people]
          texts:
            - Lists the contacts matching all of some words, in any field.
            - Search the contact book. Matching contacts hold every one of the words, in any field.
        - of: Show one contact in full.
          names: [get_contact, fetch_contact, read_contact, view_contact]
          texts:
            - Returns one contact in full.
            - Show the full record of one contact.
        - of: Add new contact details as a record of their own.
          names: [create_contact, add_contact, new_contact, insert_contact]
          texts:
            - Adds a new contact, with its details in a record of its own.
            - Create a new record from contact details.
        - of: Change contact fields. Those left out stay as they are.
          names: [update_contact, edit_contact, patch_contact, modify_contact]
          texts:
            - Changes fields of a contact. Fields left out stay as they are.
            - Change the contact fields that you give; the others stay the same.
        - of: Remove one contact for good.
          names: [delete_contact, remove_contact, drop_contact]
          texts:
            - Removes one contact for good. This cannot be undone.
            - Permanently remove one contact.
        - of: >-
            Combine two contacts: fill the empty fields of one from the other, then remove the
            other.
          names: [merge_contacts, combine_contacts, dedupe_contacts]
          texts:
            - >-
              Combines two contacts. Empty fields of one are filled from the other, which is then
              removed.
            - >-
              Merge two contacts: one has its empty fields filled from the other, and then the other
              is removed.
        - of: The record's id, such as C1234.
          names: [id, contact_id, record_id]
          texts:
            - Id of the record, e.g. C1234.
        - of: Given and family names.
          names: [name, full_name, contact_name]
          texts:
            - 'Full name: given and family.'
        - of: The stage of the relationship.
          names: [status, stage, relationship_stage]
          texts:
            - Current stage of the relationship.
        - of: The id of the record that stays.
          names: [keep_id, primary_id, survivor_id]
          texts:
            - Id of the record that stays.
        - of: The id of the record that goes.
          names: [remove_id, secondary_id, duplicate_id]
          texts:
            - Id of the record that goes.
        - of: Show best matching passages for some words, three at most, in full.
          names: [search_passages, find_passages, retrieve, search_corpus]
          texts:
            - Returns in full the best matching passages for some words, three at most.
        - of: Show one passage in full.
          names: [read_passage, get_passage, open_passage]
          texts:
            - Returns one passage in full.
        - of: Run one SQLite statement, and show the column names and rows that it gives.
          names: [sql, run_sql, query_database, sqlite_query, db_query]
          texts:
            - Runs one SQLite statement and returns the column names and rows that it gives.
            - Execute a single SQLite statement. You get back its column names and rows.
        - of: The statement.
          names: [sql, query, statement]
          texts:
            - The SQL statement.
        - of: Work out arithmetic, to two decimals.
          names: [calculate, calculator, compute, do_math]
          texts:
            - Works out arithmetic, rounded to two decimals.
        - of: Hand over to a person, when the request is beyond what you may do.
          names: [transfer_to_human, escalate_to_agent, handoff_to_human]
          texts:
            - Hands over to a person. For a request that is beyond what you may do.
