"""Small sets of pairs, in which every second one changes a number."""

from roundtrip_audit.records import Texts

TEXTS = [Texts(f"Farm {n} sold 5 cows.", f"Farm {n} has sold {5 + n % 2} cows.") for n in range(6)]
LABELS = ["faithful", "number"] * 3
ROWS = [
    {"original": f"Farm {n} has 5.", "reconstruction": f"Farm {n} had {5 + n % 2}."}
    for n in range(4)
]
