"""Chores on tables."""

from random import Random

from harness_gym.envs.clawgym.starter.chore import Chore, bash, python


def sales_totals(random: Random) -> Chore:
    regions = random.sample(["north", "south", "east", "west", "central", "islands"], 4)
    rows = [(region, random.randint(5, 400)) for region in regions * 5]
    random.shuffle(rows)
    return Chore(
        prompt="sales.csv lists units sold. Write totals.json, mapping each region to its total.",
        files={"sales.csv": "region,units\n" + "".join(f"{r},{n}\n" for r, n in rows)},
        checks={
            region: {
                "path": "totals.json",
                "key": region,
                "equals": sum(units for name, units in rows if name == region),
            }
            for region in regions
        },
        solution=[
            bash("head -5 sales.csv"),
            python(
                "import collections, csv, json\n"
                "totals = collections.Counter()\n"
                "for row in csv.DictReader(open('sales.csv')):\n"
                "    totals[row['region']] += int(row['units'])\n"
                "json.dump(totals, open('totals.json', 'w'))\n"
            ),
        ],
    )
