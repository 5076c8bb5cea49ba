"""Invented round trips for docs/tutorial.md, whose true labels are known by construction.

python examples/tutorial.py pairs pairs.csv       writes the round trips
python examples/tutorial.py fill generator.csv    fills in a labelling sheet with their true labels
"""

import random
import sys
from itertools import product

import pandas as pd

NAMES = ["Ada", "Boris", "Chen", "Dara", "Emeka", "Farah", "Gita", "Hugo", "Ines", "Jon"]
GOODS = ["maps", "lamps", "chairs", "clocks", "kites", "drums", "rugs", "bells", "hats", "pens"]
CITIES = ["Oslo", "Lima", "Cairo", "Delhi", "Quito", "Perth", "Accra", "Hanoi", "Riga", "Porto"]
NUMBERS = {3: "three", 4: "four", 7: "seven", 9: "nine", 12: "twelve"}

ORIGINAL = "{name} sold {count} {goods} in {city}."
RECONSTRUCTIONS = [  # how many, their true label, and their wording
    (600, "faithful", ORIGINAL),
    (200, "faithful", "In {city}, {name} sold {count} {goods}."),
    (20, "faithful", "{name} sold {spelt} {goods} in {city}."),
    (120, "entity-substitution", "{name} sold {count} {goods} in Bergen."),
    (40, "number", "{name} sold {count}0 {goods} in {city}."),
    (20, "negation", "{name} never sold {count} {goods} in {city}."),
]


def round_trips() -> pd.DataFrame:
    chance = random.Random(0)
    plan = [(label, text) for times, label, text in RECONSTRUCTIONS for _ in range(times)]
    chance.shuffle(plan)
    rows = []
    for (name, goods, city), (label, text) in zip(product(NAMES, GOODS, CITIES), plan, strict=True):
        count, spelt = chance.choice(list(NUMBERS.items()))
        words = {"name": name, "count": count, "spelt": spelt, "goods": goods, "city": city}
        rows.append((ORIGINAL.format(**words), text.format(**words), label))
    return pd.DataFrame(rows, columns=["original", "reconstruction", "label"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pairs", path]:
            round_trips().drop(columns="label").to_csv(path, index=False)
        case ["fill", path]:
            sheet = pd.read_csv(path, dtype=str)
            sheet["label"] = sheet.original.map(round_trips().set_index("original").label)
            sheet.to_csv(path, index=False)
        case _:
            sys.exit(__doc__)
