"""Chores on tables."""

from collections import Counter
from random import Random

from harness_gym.envs.clawgym.starter.task_template import (
    TaskTemplate,
    bash,
    column_is,
    json_fields,
    lines,
    python,
    view,
)

_PARTS = ["bolt", "washer", "hinge", "bracket", "spring", "gasket", "rivet", "clamp", "pulley"]


def sales_totals(random: Random) -> TaskTemplate:
    regions = random.sample(["north", "south", "east", "west", "central", "islands"], 4)
    rows = [
        (region, random.randint(5, 400), status)
        for region in regions
        for status in ["paid"] * random.randint(3, 7) + ["refunded"] * random.randint(1, 2)
    ]
    random.shuffle(rows)
    totals = {
        r: sum(n for name, n, status in rows if (name, status) == (r, "paid")) for r in regions
    }
    return TaskTemplate(
        prompt="sales.csv lists last month's orders. Write totals.json, a JSON object that maps "
        "each region to the number of units sold there. Refunded orders do not count.",
        files={"sales.csv": lines(("region", "units", "status"), *rows)},
        checks=json_fields("totals.json", totals),
        solution=[
            bash("head -5 sales.csv"),
            python(
                lines(
                    "import collections, csv, json",
                    "totals = collections.Counter()",
                    "for row in csv.DictReader(open('sales.csv')):",
                    "    if row['status'] != 'refunded':",
                    "        totals[row['region']] += int(row['units'])",
                    "json.dump(totals, open('totals.json', 'w'))",
                )
            ),
        ],
    )


def clean_mailing_list(random: Random) -> TaskTemplate:
    desks = random.sample(["billing", "press", "sales", "support", "legal", "jobs", "stores"], 6)
    rows = [
        (f"{desk}@example.org", random.choice(["daily", "weekly", "monthly"]), f"2026-03-{day:02d}")
        for desk in desks
        for day in sorted(random.sample(range(1, 29), random.randint(1, 3)))
    ]
    latest = sorted({row[0]: row for row in rows}.values())
    untidy = [(random.choice([e, e.upper(), f" {e.title()} "]), *rest) for e, *rest in rows]
    random.shuffle(untidy)
    header = ("email", "frequency", "updated")
    return TaskTemplate(
        prompt="subscribers.csv has repeated addresses, with stray spaces and capitals. Write "
        "clean.csv with the same header and one row for each address: trimmed, in lower case, from "
        "its most recently updated row. Sort the rows by address.",
        files={"subscribers.csv": lines(header, *untidy)},
        checks={
            name: column_is("clean.csv", name, [row[index] for row in latest])
            for index, name in enumerate(header)
        },
        solution=[
            view("subscribers.csv"),
            python(
                lines(
                    "import csv",
                    "header, *rows = csv.reader(open('subscribers.csv'))",
                    "rows = sorted((when, to.strip().lower(), how) for to, how, when in rows)",
                    "latest = {email: (email, how, when) for when, email, how in rows}",
                    "with open('clean.csv', 'w', newline='') as file:",
                    "    csv.writer(file).writerows([header, *sorted(latest.values())])",
                )
            ),
        ],
    )


def reconcile_invoices(random: Random) -> TaskTemplate:
    numbers = [f"INV-{number}" for number in sorted(random.sample(range(1000, 9999), 12))]
    due = {number: random.randint(20, 900) * 10 for number in numbers}
    shuffled = random.sample(numbers, len(numbers))
    groups = {"unpaid": shuffled[:3], "underpaid": shuffled[3:5], "overpaid": shuffled[5:7]}
    payments = []
    for number in shuffled[3:]:
        error = 10 * random.randint(1, 5)
        paid = due[number] + error * (
            (number in groups["overpaid"]) - (number in groups["underpaid"])
        )
        first = random.choice([paid, paid // 2])
        payments += [(number, amount) for amount in (first, paid - first) if amount]
    random.shuffle(payments)
    return TaskTemplate(
        prompt="Reconcile books/invoices.csv with books/payments.csv. An invoice may be paid in "
        "parts. Write reconciliation.json with three sorted lists of invoice numbers: 'unpaid' (no "
        "payment at all), 'underpaid' (some, but too little) and 'overpaid'.",
        files={
            "books/invoices.csv": lines(("invoice", "amount"), *due.items()),
            "books/payments.csv": lines(("invoice", "amount"), *payments),
        },
        checks=json_fields("reconciliation.json", {k: sorted(v) for k, v in groups.items()}),
        solution=[
            bash("head -4 books/*.csv"),
            python(
                lines(
                    "import collections, csv, json",
                    "due, paid = collections.Counter(), collections.Counter()",
                    "for name, sums in (('invoices', due), ('payments', paid)):",
                    "    for row in csv.DictReader(open(f'books/{name}.csv')):",
                    "        sums[row['invoice']] += int(row['amount'])",
                    "json.dump({",
                    "    'unpaid': sorted(n for n in due if not paid[n]),",
                    "    'underpaid': sorted(n for n in due if 0 < paid[n] < due[n]),",
                    "    'overpaid': sorted(n for n in due if paid[n] > due[n]),",
                    "}, open('reconciliation.json', 'w'))",
                )
            ),
        ],
    )


def query_stock(random: Random) -> TaskTemplate:
    parts = random.sample(_PARTS, 6)
    prices = dict(zip(parts, random.sample(range(15, 900), 6), strict=True))
    moves = [(part, random.randint(50, 90)) for part in parts]
    moves += [(random.choice(parts), -random.randint(1, 3)) for _ in range(15)]
    stock: Counter[str] = Counter()
    for part, change in moves:
        stock[part] += change
    sold_out = sorted(random.sample(parts, 2))
    moves += [(part, -stock.pop(part)) for part in sold_out]
    expected = {
        "sold_out": sold_out,
        "units": stock.total(),
        "value_cents": sum(prices[part] * count for part, count in stock.items()),
    }
    return TaskTemplate(
        prompt="stock.sql is a SQLite dump of a parts store; a part's stock is the sum of its "
        "moves. Write stock.json with 'sold_out' (the sorted names of parts with none left), "
        "'units' (all units in stock) and 'value_cents' (what they are worth).",
        files={
            "stock.sql": lines(
                "CREATE TABLE parts (name TEXT PRIMARY KEY, price_cents INTEGER);",
                "CREATE TABLE moves (part TEXT REFERENCES parts, change INTEGER);",
                *(f"INSERT INTO parts VALUES {row};" for row in prices.items()),
                *(f"INSERT INTO moves VALUES {row};" for row in moves),
            )
        },
        checks=json_fields("stock.json", expected),
        solution=[
            bash("grep CREATE stock.sql"),
            python(
                lines(
                    "import json, sqlite3",
                    "store = sqlite3.connect(':memory:')",
                    "store.executescript(open('stock.sql').read())",
                    "rows = store.execute('SELECT name, price_cents, SUM(change) FROM parts'",
                    "    ' JOIN moves ON part = name GROUP BY name ORDER BY name').fetchall()",
                    "json.dump({",
                    "    'sold_out': [name for name, _, count in rows if not count],",
                    "    'units': sum(count for _, _, count in rows),",
                    "    'value_cents': sum(price * count for _, price, count in rows),",
                    "}, open('stock.json', 'w'))",
                )
            ),
        ],
    )
