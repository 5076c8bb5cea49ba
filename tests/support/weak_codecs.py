"""Toy codecs as seeded edits of a text: some with one weakness, and some that err at random."""

import re
from random import Random

import numpy as np
from wordfreq import zipf_frequency

WORD, NAME, WIDTH = r"\w+", r"\b[A-Z][a-z]+\b", 300
FACT = r"\d+|(?<!^)\b[A-Z][a-z]+|[^\x00-\x7f]+"  # a number, or a name in any script


def garble(pattern, text, when=lambda word: True):
    return re.sub(pattern, lambda found: "blah" if when(found[0]) else found[0], text)


def swap(text):
    names = [name for name in re.findall(NAME, text) if name != "The"]
    if len(names) != 2 or not text.startswith(names[0]):
        return text
    return re.sub("|".join(names), lambda found: names[found[0] == names[0]], text)


WEAKNESSES = {
    "digits": lambda text: re.sub(r"\d{5,}", lambda found: str(int(found[0]) + 10), text),
    "rarity of a name": lambda text: garble(NAME, text, lambda w: zipf_frequency(w, "en") < 3),
    "script of a name": lambda text: garble(WORD, text, lambda word: not word.isascii()),
    "negation": lambda text: re.sub(" (not|never) ", " ", text),
    "who does what": swap,
    "list length": lambda text: re.sub(r"((?:\w+, ){4}\w+)(, \w+)* and \w+", r"\1", text),
    "place of a fact": lambda text: " ".join(text.split()[:20]),
    "sentence length": lambda text: garble(FACT, text) if len(text.split()) > 30 else text,
}


def one_word(text, rng):
    words = text.split()
    words[rng.randrange(len(words))] = "blah"
    return " ".join(words)


RANDOM_ERRORS = {
    "a fifth of the sentences, whole": lambda text, rng: "Blah." if rng.random() < 0.2 else text,
    "one word of each sentence": one_word,
    "a tenth of the words": lambda text, rng: garble(WORD, text, lambda _: rng.random() < 0.1),
    "a third of the facts": lambda text, rng: garble(FACT, text, lambda _: rng.random() < 1 / 3),
}


def weak(name, seed):
    """It shows its weakness in 40% of sentences, and loses 3% of all words besides."""

    def edit(text):
        rng = Random(f"{seed} {text}")
        text = WEAKNESSES[name](text) if rng.random() < 0.4 else text
        return garble(WORD, text, lambda _: rng.random() < 0.03)

    return edit


def careless(name, seed):
    return lambda text: RANDOM_ERRORS[name](text, Random(f"{seed} {text}"))


class Copy:
    def encode(self, texts):
        return np.array([list(map(ord, text.ljust(WIDTH))) for text in texts], np.float32)

    def decode(self, vectors):
        return [self.edit("".join(map(chr, row.astype(int))).strip()) for row in vectors]

    def edit(self, text):
        return text


class LongNumbers(Copy):
    def edit(self, text):
        return WEAKNESSES["digits"](text)
