"""Six pairs, and the labels that the scripted chat server gives them."""

from roundtrip_audit.records import Texts

TEXTS = [Texts(f"Farm {n} sold 5 cows.", f"Farm {n} has sold {5 + n % 2} cows.") for n in range(6)]
LABELS = ["faithful", "number"] * 3
