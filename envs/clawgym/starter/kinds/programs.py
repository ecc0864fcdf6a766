"""Chores on code."""

from random import Random

from harness_gym.envs.clawgym.starter.kinds.documents import SERVICES
from harness_gym.envs.clawgym.starter.task_template import (
    TaskTemplate,
    bash,
    editor,
    evaluates,
    lines,
    prints,
    text_is,
    view,
)


def fix_bugs(random: Random) -> TaskTemplate:
    size, low = random.randint(3, 6), random.randint(10, 40)
    # name(arguments), docstring, the faulty body, the right one, a hidden call, and its value
    faults = [
        (
            "pages(items, size)",
            "How many pages the items fill.",
            "items // size",
            "-(-items // size)",
            f"pages({size * low + 1}, {size}), pages({size * low}, {size})",
            (low + 1, low),
        ),
        (
            "clamp(value, low, high)",
            "The nearest value in the range.",
            "min(low, max(high, value))",
            "max(low, min(high, value))",
            f"clamp(99, 1, {low}), clamp({size}, 1, {low})",
            (low, size),
        ),
        (
            "newest(values, count)",
            "The last `count` values.",
            "values[:count]",
            "values[max(0, len(values) - count):]",
            f"newest([1, 2, {low}], 2), newest([{size}], 1)",
            ([2, low], [size]),
        ),
        (
            "total_to(last)",
            "The sum of 1 to `last`, inclusive.",
            "sum(range(last))",
            "sum(range(last + 1))",
            f"total_to({low}), total_to(1)",
            (low * (low + 1) // 2, 1),
        ),
        (
            "distinct(values)",
            "The values without repeats, in first-seen order.",
            "sorted(set(values))",
            "list(dict.fromkeys(values))",
            f"distinct([{low}, {size}, {low}]), distinct([])",
            ([low, size], []),
        ),
    ]
    chosen = random.sample(faults, 3)
    functions = [lines(f"def {f[0]}:", f'    """{f[1]}"""', f"    return {f[2]}") for f in chosen]
    return TaskTemplate(
        prompt="None of the functions in helpers.py does what its docstring says. Fix them, "
        "keeping their names and arguments.",
        files={"helpers.py": "\n\n".join(functions)},
        checks={f[0]: evaluates("helpers", f"({f[4]})", f[5]) for f in chosen},
        solution=[
            view("helpers.py"),
            *(editor("str_replace", "helpers.py", old_str=f[2], new_str=f[3]) for f in chosen),
            bash("python -c 'import helpers'"),
        ],
    )


def write_script(random: Random) -> TaskTemplate:
    column, separator = random.randint(2, 4), random.choice(";:|")
    checks = {}
    for name, extra in (("plain", []), ("comments", [separator.join(["#", "5", "5", "5"])])):
        rows = [[random.randint(1, 99) for _ in range(4)] for _ in range(6)]
        text = lines(*extra, *(separator.join(map(str, row)) for row in rows))
        checks[name] = prints(["bin/total"], str(sum(row[column - 1] for row in rows)), text)
    checks["no_input"] = prints(["bin/total"], "0")
    script = (
        f"#!/bin/sh\nawk -F'{separator}' '!/^#/ {{ sum += ${column} }} END {{ print sum + 0 }}'\n"
    )
    return TaskTemplate(
        prompt=f"Write an executable script, bin/total. It reads lines of whole numbers separated "
        f"by '{separator}' from standard input, and prints the sum of column {column} (counting "
        "from 1). It skips lines that begin with #, and prints 0 when there is no input. "
        "sample.txt shows the format.",
        files={"sample.txt": lines("# a comment", separator.join("1234"), separator.join("5678"))},
        checks=checks,
        solution=[
            editor("create", "bin/total", file_text=script),
            bash("chmod +x bin/total && bin/total < sample.txt"),
        ],
    )


def retire_function(random: Random) -> TaskTemplate:
    files = {
        "app/net.py": lines(
            "def connect(host, seconds):",
            '    """Deprecated: use open_link."""',
            "    return open_link(host, timeout_ms=seconds * 1000)",
            "",
            "",
            "def open_link(host, *, timeout_ms):",
            "    return host, timeout_ms",
        )
    }
    checks, solution = {}, [bash("grep -rn connect app | sort"), view("app/net.py")]
    for name in random.sample(SERVICES, 6):
        path, seconds = f"app/{name}.py", random.randint(2, 30)
        old, new = f'connect("{name}", {seconds})', f'open_link("{name}", timeout_ms={seconds}000)'
        module = lines("from app import net", "", "", "def start():", "    return net.{}")
        files[path] = module.format(old)
        checks[name] = text_is(path, module.format(new))
        solution += [view(path), editor("str_replace", path, old_str=old, new_str=new)]
    return TaskTemplate(
        prompt="net.connect is deprecated. In every other module of app/, change each call to the "
        'form net.open_link("host", timeout_ms=1000), with the same host and time-out, written as '
        "a plain number. Change nothing else.",
        files=files,
        checks=checks,
        solution=solution,
    )
