"""The kinds of starter task. Each is a function from a seeded generator to one task."""

from collections.abc import Callable
from random import Random

from harness_gym.envs.clawgym.starter.kinds import documents, folders, programs, research, tables
from harness_gym.envs.clawgym.starter.task_template import TaskTemplate

KINDS: dict[str, Callable[[Random], TaskTemplate]] = {
    kind.__name__: kind
    for kind in (
        tables.sales_totals,
        documents.triage_log,
        folders.sort_downloads,
        programs.fix_bugs,
        research.look_up_quotas,
        documents.work_through_tickets,
        tables.clean_mailing_list,
        documents.migrate_config,
        folders.remove_duplicates,
        programs.write_script,
        research.trace_releases,
        tables.reconcile_invoices,
        documents.redact_tokens,
        folders.pack_release,
        programs.retire_function,
        tables.query_stock,
        documents.table_of_contents,
    )
}
