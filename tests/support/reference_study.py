"""A pairs file with the reference study's published counts. The sentences are made up."""

CATEGORIES = ["entity-substitution", "garbled", "added", "number", "dropped", "role-swap"]
CATEGORIES += ["negation"]
COSINES = [0.85, 0.93, 0.97, 0.99]
COUNTS = {
    "greedy": {
        "exact": 860,
        "by_length": [9, 14, 31],
        "by_category": [36, 5, 4, 3, 3, 2, 1],
        "fabricated_by_cosine": [7, 12, 20, 15],
        "faithful_by_cosine": [3, 18, 104, 1321],
    },
    # Of nucleus's cosines only "43 fabrications above 0.95" is published.
    "nucleus": {
        "exact": 796,
        "by_length": [11, 11, 39],
        "by_category": [41, 5, 5, 5, 2, 2, 1],
        "fabricated_by_cosine": [6, 12, 23, 20],
        "faithful_by_cosine": [3, 18, 104, 1314],
    },
}


def repeated(values, counts):
    return [value for value, count in zip(values, counts, strict=True) for _ in range(count)]


def reference_pairs():
    rows = []
    for strategy, counts in COUNTS.items():
        labels = repeated(CATEGORIES, counts["by_category"])
        fabricated_cosines = repeated(COSINES, counts["fabricated_by_cosine"])
        faithful_cosines = repeated(COSINES, counts["faithful_by_cosine"])
        exact = counts["exact"]
        for tokens, fabrications in zip((12, 20, 33), counts["by_length"], strict=True):
            for number in range(500):
                original = f"Sentence {number} has {tokens} tokens."
                if number < fabrications:
                    made = "Something else.", labels.pop(), fabricated_cosines.pop()
                else:
                    text = original if exact > 0 else original.replace("has", "holds")
                    made, exact = (text, "faithful", faithful_cosines.pop()), exact - 1
                row = dict(zip(("reconstruction", "label", "cosine"), made, strict=True))
                rows.append({"original": original, "strategy": strategy, "tokens": tokens, **row})
    return rows
