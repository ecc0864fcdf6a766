# The unseen space's words and descriptions, none of which the randomized space may use.
format: 1
defaults:
  tools:
    vocabulary:
      argument_stems: [field, slot, operand]
      verbs:
        get: [obtain, display]
        fetch: [obtain, acquire]
        read: [inspect, display]
        retrieve: [obtain, acquire]
        show: [display, present]
        view: [display, inspect]
        list: [enumerate, itemize]
        find: [locate, seek]
        lookup: [locate, seek]
        search: [seek, locate]
        create: [register, generate]
        add: [include, enter]
        make: [produce, generate]
        write: [record, store]
        save: [persist, store]
        update: [amend, revise]
        edit: [amend, revise]
        modify: [amend, alter]
        change: [alter, amend]
        set: [assign, specify]
        delete: [erase, purge]
        remove: [discard, erase]
        cancel: [revoke, void]
        run: [invoke, launch]
        execute: [invoke, launch]
        send: [dispatch, transmit]
        check: [examine, inspect]
        calculate: [evaluate, determine]
        compute: [evaluate, determine]
        start: [initiate, commence]
        stop: [halt, terminate]
        copy: [replicate]
        move: [relocate]
        merge: [consolidate, unify]
        convert: [translate]
        exchange: [trade]
      nouns:
        id: [key, reference]
        ids: [keys, references]
        query: [criteria]
        text: [wording]
        content: [payload]
        message: [message_body]
        path: [pathname]
        url: [locator]
        email: [mailbox]
        phone: [telephone]
        company: [employer]
        zip: [postcode]
        city: [locality]
        reason: [grounds]
        summary: [synopsis]
        expression: [formula]
        number: ["no"]
        quantity: [units]
        directory: [folder_name]
        title: [caption]
        limit: [cap]
      known:
        - of: >-
            Run a line or script in a bash shell. The shell persists: its folder, variables and
            background jobs carry over between calls. It has no terminal and no network.
          names: [invoke_bash, submit_shell_line, dispatch_command]
          texts:
            - >-
              Hands a line or script to bash. It is the same shell each time, so its folder,
              variables and background jobs are still there on later calls. It lacks both a terminal
              and a network.
            - >-
              Bash shell, kept alive between calls together with its folder, variables and
              background jobs. Accepts a line or a script. Terminal: none. Network: none.
        - of: What bash should run.
          names: [command_line, shell_input]
          texts:
            - Whatever bash should run, on one line or many.
        - of: View, create or edit a text file, or list a folder.
          names: [access_file, amend_text_file, handle_file]
          texts:
            - >-
              One operation for text files, which it will view, create or edit. It will also list a
              folder.
            - Text file access (view, create, edit) and folder listing.
        - of: >-
            view shows a file with line numbers, or lists a folder. create writes a whole file,
            replacing any that exists. str_replace swaps a passage that occurs exactly once. insert
            adds lines.
          names: [request_type, method]
          texts:
            - >-
              Choose view for a file with line numbers or a folder's contents; create to write a
              whole file, over any that exists; str_replace to swap a passage that occurs exactly
              once; insert to add lines.
        - of: The file or folder, absolute or relative to the workspace.
          names: [pathname, file_spec]
          texts:
            - Which file or folder; either absolute, or relative to the workspace.
        - of: 'For create: the whole content.'
          names: [full_text, payload]
          texts:
            - Whole content of the file, when you create one.
        - of: 'For str_replace: the exact passage to take out.'
          names: [existing_passage, match_text]
          texts:
            - Passage that str_replace will take out, copied in its exact form.
        - of: 'For str_replace and insert: the text to put in.'
          names: [revised_passage, substitute_text]
          texts:
            - Text that str_replace or insert will put in.
        - of: 'For insert: the line to insert after; 0 is the top of the file.'
          names: [anchor_line, preceding_line]
          texts:
            - With insert, new text goes after this line; give 0 for the top of the file.
        - of: 'For view: the first and last line to show, from 1; -1 is the end.'
          names: [line_bounds, excerpt]
          texts:
            - >-
              With view, show only from the first line given to the last; they count from 1, and -1
              is the end.
        - of: >-
            Run a Python 3 program in the shell's current folder and show what it prints. Each call
            starts a new interpreter, so only files carry over.
          names: [invoke_python, evaluate_program, submit_python_source]
          texts:
            - >-
              Starts a new Python 3 interpreter on your program, in whichever folder is current in
              the shell, and reports what it prints. Nothing but files will carry over to another
              call.
        - of: The program's source.
          names: [listing, program_text]
          texts:
            - Complete source for the program.
        - of: >-
            Find the workspace files and saved web pages that best match some words, with the
            matching lines. There is no network, so this does not cover the live web.
          names: [rank_matching_files, query_local_index]
          texts:
            - >-
              Ranks workspace files and saved web pages by how well they match some words, and
              quotes the matching lines. With no network, the live web is out of its reach.
        - of: Look up some words on the live web, and list the pages that match.
          names: [query_internet]
          texts:
            - Lists pages on the live web that match the words you look up.
        - of: The words to look for.
          names: [criteria, sought_words]
          texts:
            - Which words you want to look for.
        - of: >-
            Show a web page that was saved with this task, or a workspace file given as file://.
            There is no network, so no other page can be had.
          names: [display_saved_page, obtain_page]
          texts:
            - >-
              Displays one web page from those saved with this task, or else a workspace file in
              file:// form. Any other page is unreachable for lack of a network.
        - of: >-
            Show a live web page from one of the permitted hosts, a page that was saved with this
            task, or a workspace file given as file://.
          names: [display_page, obtain_page]
          texts:
            - >-
              Displays a page: a live web one if its host is permitted, one saved with this task, or
              a workspace file in file:// form.
        - of: The page's address.
          names: [locator, web_address]
          texts:
            - The address at which the page is found.
        - of: Do one thing in the household, and see what happens.
          names: [issue_order, make_move, attempt_action]
          texts:
            - Carries out one thing in the household, then reports back on what happens.
            - >-
              Your means of doing things in the household: one at a time, after which you see what
              happens.
        - of: What to do, such as 'go to shelf 1'.
          names: [move_text, directive]
          texts:
            - Say what to do, in a form such as 'go to shelf 1'.
        - of: Show a side file that was saved for you earlier in this conversation.
          names: [recover_side_file, consult_saved_file]
          texts:
            - >-
              Earlier in this conversation a side file may have been saved for you; this will show
              it.
        - of: What the side file is called.
          names: [label, saved_as]
          texts:
            - The side file, by what it is called.
        - of: 'List matching contacts: those that hold every one of some words, in any field.'
          names: [filter_contacts, match_contacts]
          texts:
            - >-
              Gives a list of matching contacts, meaning that each of the words occurs in some field
              or other.
        - of: Show one contact in full.
          names: [display_contact, inspect_contact]
          texts:
            - Displays one contact, with its fields in full.
        - of: Add new contact details as a record of their own.
          names: [register_contact, enrol_contact]
          texts:
            - Enters new contact details into the book, where they get their own record.
        - of: Change contact fields. Those left out stay as they are.
          names: [amend_contact, revise_contact]
          texts:
            - Makes a change to contact fields, while those you leave out stay untouched.
        - of: Remove one contact for good.
          names: [erase_contact, purge_contact]
          texts:
            - Will remove one contact from the book, and for good.
        - of: >-
            Combine two contacts: fill the empty fields of one from the other, then remove the
            other.
          names: [consolidate_contacts, unify_contacts]
          texts:
            - >-
              Turns two contacts into one, using the other to fill empty fields before it goes on to
              remove that other.
        - of: The record's id, such as C1234.
          names: [contact_key, record_number]
          texts:
            - Which record, by an id such as C1234.
        - of: Given and family names.
          names: [person]
          texts:
            - Both names, given then family.
        - of: The stage of the relationship.
          names: [standing]
          texts:
            - Which stage the relationship has reached.
        - of: The id of the record that stays.
          names: [retained_key]
          texts:
            - Which record stays, by id.
        - of: The id of the record that goes.
          names: [discarded_key]
          texts:
            - Which record goes, by id.
        - of: Show best matching passages for some words, three at most, in full.
          names: [rank_passages, match_passages]
          texts:
            - Given some words, will show up to three passages in full, the best matching first.
        - of: Show one passage in full.
          names: [display_passage, inspect_passage]
          texts:
            - Displays the full text of one passage.
        - of: Run one SQLite statement, and show the column names and rows that it gives.
          names: [submit_statement, evaluate_sql]
          texts:
            - >-
              Has SQLite run one statement, then will show the resulting rows under their column
              names.
        - of: The statement.
          names: [sql_text]
          texts:
            - One statement, in SQL.
        - of: Work out arithmetic, to two decimals.
          names: [evaluate_arithmetic]
          texts:
            - Will work out some arithmetic and give two decimals.
        - of: Hand over to a person, when the request is beyond what you may do.
          names: [refer_to_staff]
          texts:
            - Where a request lies beyond what you may do, this will hand it over to a person.
