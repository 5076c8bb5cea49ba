"""Train the nli judge's heads and adapter, measure them, and write the shipped files.

    python training/heads.py english SONAR_LABELLED FILE...
    python training/heads.py multilingual MULTILINGUAL FILE...
    python training/heads.py any READ_BY_THE_MULTILINGUAL_MODEL FILE...

A row has `original`, `reconstruction`, `group`, and `label` or `changed`. It may have `language`,
and either the `words` that carry its error or its text `before` the error was planted.
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from labelled_pairs import read_examples
from learning import PRIORITY, train, train_adapter, untrained_head
from safetensors.torch import save_file

from roundtrip_audit.config.judges import MULTILINGUAL_MODEL
from roundtrip_audit.judges.embedded import fitting
from roundtrip_audit.judges.embedded.adapter import Adapter
from roundtrip_audit.judges.embedded.blend import (
    ADAPTERS,
    DEFAULT_MODELS,
    KIND,
    SHIPPED,
    Blend,
    head_file,
)
from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.models.nli import open_classifier
from roundtrip_audit.records import FAITHFUL
from roundtrip_audit.stats.blending import fit_logistic
from roundtrip_audit.stats.intervals import simple_share
from roundtrip_audit.store.artifacts import write_artifact
from roundtrip_audit.text.alignment import EXACT

# Blending in every signal of the words did worse, since those learn one set's quirks.
DOUBTS = ["learnt doubt", "forward doubt", "backward doubt", "greater doubt", "contradiction"]
ENGLISH_SIGNALS = [
    *DOUBTS,
    "adapted doubt",
    "total strangeness",
    "strangest word",
    "rare name lost",
]
HELD_OUT = (0, 1)  # the fifths of a reference set on which no choice was made
MULTILINGUAL_FALSE_ALARMS = 0.12
ONLY_ERRORS = "negationminpairs"  # a source whose rows would flatter kappa


def english(reference, *files):
    """Teach the shipped head and adapter further, at a low rate, so that they keep what they know.

    Of the other files, one fifth measures and the rest teach, but for a fifth of whole inputs,
    which helps to fit the blend.
    The reference set never teaches: three fifths fit the blend, and two measure.
    """
    (model,) = DEFAULT_MODELS
    sonar, others = read([reference], model), read(files, model)
    fitted = [e for e in others if e.fifth == 1 and e.row.get("unit") == fitting.WHOLE_INPUT]
    teaching = [e for e in others if e.fifth >= 1 + (e.row.get("unit") == fitting.WHOLE_INPUT)]
    torch.manual_seed(0)
    head = train(Head.load(head_file(model)).float(), teaching, epochs=3, rates=(5e-5, 1e-3))
    head = stored(head, head_file(model))
    adapter = Adapter.load(open_classifier(model), ADAPTERS[model]).float()
    learnt = train_adapter(adapter, teaching).named_parameters()
    save_file({name: w.half() for name, w in learnt if w.requires_grad}, ADAPTERS[model])
    adapter = Adapter.load(open_classifier(model), ADAPTERS[model])

    def seen(examples):
        adapted = [replace(e, readings=adapter.adapted(e.readings)) for e in examples]
        return seen_by(head, adapted, ENGLISH_SIGNALS)

    blend = fitting.fit(seen([e for e in sonar if e.fifth not in HELD_OUT] + fitted), [model])
    blend = replace(blend, threshold=0.5)  # at which false alarms make up for the misses in a rate
    held_out = [e for e in sonar if e.fifth in HELD_OUT] + [e for e in others if not e.fifth]
    subsets = defaultdict(list)
    for example, row in zip(held_out, judged(seen(held_out), blend), strict=True):
        subsets[example.file].append(row)
        if row[0].unit == fitting.WHOLE_INPUT:
            subsets[f"{example.file}: whole inputs"].append(row)
            subsets["whole inputs"].append(row)
        if row[1].label != FAITHFUL and example.guilty:
            subsets["named errors"].append(any(w.text in str(row[1].words) for w in example.guilty))
    figures = {"words hold the error": simple_share(np.array(subsets.pop("named errors")))}
    figures |= {name: fitting.measure(rows) for name, rows in subsets.items()}
    validation = {
        "data": "published SONAR output, model-labelled",
        "method": "Measured",
        **figures[sonar[0].file],
        "whole_inputs": figures["whole inputs"],  # of every file, since each has few errors
    }
    write_artifact(SHIPPED / "default.json", KIND, **vars(replace(blend, validation=validation)))
    return figures


def multilingual(reference, *files):
    """Each language is measured with a head and a blend that saw none of it."""
    model = MULTILINGUAL_MODEL
    known, others = read([reference], model), read(files, model)
    unseen = [row for language in languages(known) for row in left_out(language, known, others)]
    mixed = [(e, seen) for e, seen in unseen if e.row.get("dataset") != ONLY_ERRORS]
    rows, negations = defaultdict(list), []
    for language in languages(known):
        blend = calibrated([seen for e, seen in mixed if e.row["language"] != language])
        for example, seen in unseen:
            if example.row["language"] == language and example.fifth in HELD_OUT:
                verdict = seen.verdict(blend, PRIORITY)
                if example.row.get("dataset") != ONLY_ERRORS:
                    rows[language].append((seen, verdict))
                if example.label == "negation":
                    negations.append(verdict.label == "negation")
    validation = {
        "data": "near-copies in seven languages, labelled by people or made from templates, "
        "and none SONAR's output",
        "method": "Measured",
        **fitting.measure([row for some in rows.values() for row in some]),
        "languages": {language: fitting.measure(some) for language, some in rows.items()},
    }
    stored(trained(known + others), head_file(model))
    blend = replace(calibrated([seen for _, seen in mixed]), validation=validation)
    write_artifact(SHIPPED / "multilingual.json", KIND, **vars(blend))
    return validation | {"negations named": simple_share(np.array(negations))}


def languages(examples):
    return sorted({example.row["language"] for example in examples})


def left_out(language, known, others):
    """Pair a language's examples with the findings of a head that never saw it, in any script.

    Nor did it see a translation of those examples, which shares their `group`.
    """
    own = [e for e in known if e.row["language"] == language]
    groups = {e.row["group"] for e in own}
    rest = [e for e in known + others if e.row.get("language", "")[:3] != language[:3]]
    head = trained([e for e in rest if e.row["group"] not in groups]).double()
    return list(zip(own, seen_by(head, own, DOUBTS), strict=True))


def any_model(for_other_model, *files):
    """Learning from two models' readings, and not from their states, ties it to neither."""
    examples = read([for_other_model], MULTILINGUAL_MODEL) + read(files, *DEFAULT_MODELS)
    # Without states an opposite looks like any other contradiction, and most are substitutions.
    examples = [e for e in examples if e.label != "negation" or negated(e.alignment)]
    stored(trained(examples, with_states=False), head_file("any"))
    return {"pairs": len(examples)}


def trained(examples, with_states=True):
    return train(untrained_head(examples, with_states), examples)


def negated(words):
    return len(words.lost_of("negation")) != len(words.gained_of("negation"))


def read(files, model):
    return [example for file in files for example in read_examples(file, model)]


def stored(head, path):
    """Save a head in half precision, and give it as the judge will load it."""
    save_file({name: weights.half() for name, weights in head.state_dict().items()}, path)
    return head.load(path)


def seen_by(head, examples, signals):
    def found(evidence):
        findings = head.find(evidence)
        return replace(findings, signals={name: findings.signals[name] for name in signals})

    return [
        fitting.LabelledPair(
            found(e.one_way), found(e.both_ways), e.label, 0, e.row["group"], e.row.get("unit")
        )
        for e in examples
    ]


def judged(seen, blend):
    return [(example, example.verdict(blend, PRIORITY)) for example in seen]


def calibrated(seen):
    """Blend the doubts into a probability, whose threshold flags a set share of faithful pairs."""
    doubts = pd.DataFrame([example.both_ways.signals for example in seen])
    wrong = np.array([example.label != FAITHFUL for example in seen])
    slopes, intercept = fit_logistic(doubts, wrong, fitting.REGULARISATION)
    weights, intercept = slopes.round(4).to_dict(), round(intercept, 4)
    blend = Blend([MULTILINGUAL_MODEL], weights, intercept, 0.5, None, list(EXACT), fitting.CLEAR)
    scores = [verdict.score for e, verdict in judged(seen, blend) if e.label == FAITHFUL]
    return replace(
        blend, threshold=round(float(np.quantile(scores, 1 - MULTILINGUAL_FALSE_ALARMS)), 4)
    )


if __name__ == "__main__":
    makers = {"english": english, "multilingual": multilingual, "any": any_model}
    print(json.dumps(makers[sys.argv[1]](*sys.argv[2:]), indent=1))
