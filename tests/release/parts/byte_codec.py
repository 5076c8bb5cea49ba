"""A user's codec, which imports a module beside it and reads a file of weights."""

from pathlib import Path

import numpy as np
from call_log import record_call

WIDTH = 80
SLIPS = [("Oslo", "Lima"), (" 7 ", " 70 "), ("before the", "before a"), ("lost", "never lost")]


class Codec:
    def __init__(self):
        self.scales = np.loadtxt(Path(__file__).with_name("scales.txt"))

    def encode(self, texts):
        record_call("encode")
        return np.array([list(text.encode().ljust(WIDTH)) for text in texts]) * self.scales

    def decode(self, vectors):
        record_call("decode")
        rows = (vectors / self.scales).round().astype(np.uint8)
        texts = [row.tobytes().decode().strip() for row in rows]
        for right, wrong in SLIPS:
            texts = [text.replace(right, wrong) for text in texts]
        return texts
