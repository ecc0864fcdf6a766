"""Chores that move, remove and pack files."""

from random import Random

from harness_gym.envs.clawgym.starter.task_template import (
    TaskTemplate,
    absent,
    archived,
    bash,
    lines,
    python,
    text_is,
)

_STEMS = ["budget", "floor plan", "minutes", "roster", "site photo", "quote", "agenda", "survey"]


def sort_downloads(random: Random) -> TaskTemplate:
    endings = [*random.sample(["csv", "txt", "md", "svg"], 3), "TXT", "CSV"]
    names = [f"{stem}.{end}" for stem, end in zip(random.sample(_STEMS, 5), endings, strict=True)]
    files = {f"downloads/{name}": lines(f"{name}, copy {random.randint(1, 999)}") for name in names}
    return TaskTemplate(
        prompt="Move every file in downloads/ into sorted/<extension>/, where the folder's name is "
        "the file's extension in lower case. Keep the files' own names as they are.",
        files=files,
        checks={
            name: text_is(
                f"sorted/{name.rpartition('.')[2].lower()}/{name}",
                files[f"downloads/{name}"],
                absent(f"downloads/{name}"),
            )
            for name in names
        },
        solution=[
            bash("ls downloads"),
            bash(
                'for file in downloads/*; do ending="${file##*.}"; folder="sorted/${ending,,}"; '
                'mkdir -p "$folder" && mv "$file" "$folder/"; done'
            ),
        ],
    )


def remove_duplicates(random: Random) -> TaskTemplate:
    numbers = iter(random.sample(range(100, 999), 11))
    files: dict[str, str] = {}
    checks = {}
    for copies in (1, 1, 2, 3, 4):
        kept, *extra = sorted(f"scans/scan_{next(numbers)}.txt" for _ in range(copies))
        text = lines(f"Delivery note {random.getrandbits(40):010x}")
        files |= dict.fromkeys([kept, *extra], text)
        if extra:
            checks[kept] = text_is(kept, text, *map(absent, extra))
    for check in checks.values():
        check["also"] = [*check["also"], *(text_is(*item) for item in list(files.items())[:2])]
    return TaskTemplate(
        prompt="Some files in scans/ have identical content. Of each such set, keep the one whose "
        "name sorts first and delete the others. Leave every other file alone.",
        files=files,
        checks=checks,
        solution=[
            bash("md5sum scans/* | sort"),
            python(
                lines(
                    "import pathlib",
                    "seen = set()",
                    "for path in sorted(pathlib.Path('scans').iterdir()):",
                    "    content = path.read_bytes()",
                    "    if content in seen:",
                    "        path.unlink()",
                    "    seen.add(content)",
                )
            ),
        ],
    )


def pack_release(random: Random) -> TaskTemplate:
    version = ".".join(str(random.randint(1, 12)) for _ in range(3))
    pages = [f"site/{stem.replace(' ', '-')}.html" for stem in random.sample(_STEMS, 3)]
    shipped = {path: lines(f"<p>Page {random.randint(1, 999)}</p>") for path in pages}
    shipped["site/VERSION"] = lines(version)
    left_out = dict.fromkeys([f"{pages[0]}.bak", "site/cache/index.html"], "stale\n")
    name = f"site-{version}.tar.gz"
    return TaskTemplate(
        prompt="Pack the folder site/ as site-<version>.tar.gz, taking the version from "
        "site/VERSION. Paths in the archive begin with site/. Leave out the cache folder and all "
        ".bak files.",
        files=shipped | left_out,
        checks={path: archived(name, shipped[path], path) for path in pages[:2]}
        | {"exactly_these": archived(name, sorted(shipped))},
        solution=[
            bash("find site -type f | sort"),
            bash(
                "tar czf \"site-$(cat site/VERSION).tar.gz\" --exclude='*.bak' --exclude=cache site"
            ),
        ],
    )
