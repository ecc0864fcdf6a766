"""Chores on logs, settings and prose."""

import json
from random import Random

from harness_gym.envs.clawgym.starter.task_template import (
    TaskTemplate,
    bash,
    editor,
    json_at,
    json_fields,
    line_is,
    lines,
    python,
    text_is,
    view,
)

SERVICES = ["gateway", "billing", "mailer", "indexer", "reports", "uploads", "ledger", "alerts"]


def triage_log(random: Random) -> TaskTemplate:
    services = random.sample(SERVICES, 4)
    errors = dict(zip(services, random.sample(range(2, 15), 4), strict=True))
    events = [("ERROR", name, "request failed") for name in services for _ in range(errors[name])]
    harmless = [("INFO", "request served"), ("WARN", "slow reply"), ("INFO", "cleared ERROR flag")]
    events += [(level, random.choice(services), text) for level, text in harmless * 20]
    random.shuffle(events)
    seconds = sorted(random.sample(range(3600), len(events)))
    times = [f"09:{second // 60:02d}:{second % 60:02d}" for second in seconds]
    first = next(time for time, event in zip(times, events, strict=True) if event[0] == "ERROR")
    expected = {
        "errors": sum(errors.values()),
        "worst_service": max(services, key=errors.__getitem__),
        "first_error": first,
    }
    return TaskTemplate(
        prompt="Go through logs/app.log and write triage.json with 'errors' (how many lines have "
        "the level ERROR), 'worst_service' (the service with most of them) and 'first_error' (the "
        "time of the first, as the log writes it).",
        files={
            "logs/app.log": lines(*(" ".join((t, *e)) for t, e in zip(times, events, strict=True)))
        },
        checks=json_fields("triage.json", expected),
        solution=[
            bash("head -8 logs/app.log"),
            python(
                lines(
                    "import collections, json",
                    "rows = [r for r in map(str.split, open('logs/app.log')) if r[1] == 'ERROR']",
                    "worst = collections.Counter(r[2] for r in rows).most_common(1)[0][0]",
                    "triage = dict(errors=len(rows), worst_service=worst)",
                    "triage['first_error'] = rows[0][0]",
                    "json.dump(triage, open('triage.json', 'w'))",
                )
            ),
        ],
    )


def migrate_config(random: Random) -> TaskTemplate:
    sections = {
        name: {
            "host": f"{name}.example.org",
            "port": random.randint(2000, 9000),
            "tls": random.random() < 0.5,
        }
        for name in random.sample(SERVICES, 4)
    }
    text = ["; Kept by the platform team."]
    for name, section in sections.items():
        text += [
            "",
            f"[{name}]",
            f"host = {section['host']}",
            f"; port = {random.randint(80, 999)}",
        ]
        text += [f"port = {section['port']}", f"tls = {'yes' if section['tls'] else 'no'}"]
    return TaskTemplate(
        prompt="Convert services.ini to services.json, with an object for each section. Ports "
        "become numbers, yes and no become booleans, and comments are dropped.",
        files={"services.ini": lines(*text)},
        checks=json_fields("services.json", sections),
        solution=[
            view("services.ini"),
            python(
                lines(
                    "import configparser, json",
                    "ini = configparser.ConfigParser()",
                    "ini.read('services.ini')",
                    "json.dump({",
                    "    name: {'host': ini[name]['host'], 'port': ini.getint(name, 'port'),",
                    "           'tls': ini.getboolean(name, 'tls')}",
                    "    for name in ini.sections()",
                    "}, open('services.json', 'w'))",
                )
            ),
        ],
    )


def redact_tokens(random: Random) -> TaskTemplate:
    files, checks = {}, {}
    for folder, service in zip(
        ["", "old/", "old/drafts/"], random.sample(SERVICES, 3), strict=True
    ):
        page = lines(
            f"# Calling {service}",
            f"Built from commit {random.getrandbits(48):012x}.",
            "Send the header `Authorization: {0}`, or put {0} in the tok_file.",
        )
        path = f"wiki/{folder}{service}.md"
        files[path] = page.format(f"tok_{random.getrandbits(48):012x}")
        checks[service] = text_is(path, page.format("[REDACTED]"))
    return TaskTemplate(
        prompt="Access tokens (tok_ and then 12 hexadecimal digits) were pasted into pages under "
        "wiki/. Replace each with [REDACTED], in place, and change nothing else.",
        files=files,
        checks=checks,
        solution=[
            bash("grep -rn tok_ wiki | sort"),
            bash("find wiki -type f -exec sed -Ei 's/tok_[0-9a-f]{12}/[REDACTED]/g' {} +"),
        ],
    )


def table_of_contents(random: Random) -> TaskTemplate:
    topics = ["Getting Started", "Daily Backups", "Access Control", "Known Limits", "Upgrading"]
    titles = random.sample([*topics, "Disk Quotas", "Log Rotation"], 4)
    text = ["# Operations guide"]
    for title in titles:
        text += ["", f"## {title}", "", f"What to know about {title.lower()}.", "", "### Details"]
    text[5:5] = ["```sh", "## this comment is not a heading", "```"]
    entries = [f"- [{title}](#{title.lower().replace(' ', '-')})" for title in titles]
    return TaskTemplate(
        prompt="Write contents.md for guide.md: one line for each second-level heading, in order, "
        "in the form `- [Some Title](#some-title)`, and nothing else.",
        files={"guide.md": lines(*text)},
        checks={title: line_is("contents.md", i, entries[i]) for i, title in enumerate(titles)}
        | {"nothing_else": text_is("contents.md", lines(*entries))},
        solution=[view("guide.md"), editor("create", "contents.md", file_text=lines(*entries))],
    )


def work_through_tickets(random: Random) -> TaskTemplate:
    services = random.sample(SERVICES, 6)
    workers = {name: random.randint(2, 9) for name in services}
    files = {"workers.json": json.dumps(workers, indent=2) + "\n"}
    solution = []
    for number, name in enumerate(random.sample(services, len(services)), 1):
        old, step = workers[name], random.randint(2, 4)
        wish, workers[name] = random.choice(
            [
                (f"Give it {step} more workers.", old + step),
                ("Double its workers.", old * 2),
                (f"It needs {old + 2 * step} workers in all.", old + 2 * step),
                ("Take one of its workers away.", old - 1),
            ]
        )
        path = f"tickets/{number:02d}.txt"
        files[path] = lines(f"Subject: capacity of {name}", "", f"We reviewed {name}. {wish}")
        change = {"old_str": f'"{name}": {old}', "new_str": f'"{name}": {workers[name]}'}
        solution += [view(path), editor("str_replace", "workers.json", **change)]
    return TaskTemplate(
        prompt="Each file in tickets/ asks for a change to workers.json. Make them all.",
        files=files,
        checks={name: json_at("workers.json", name, equals=workers[name]) for name in services},
        solution=[view("."), view("workers.json"), *solution],
    )
