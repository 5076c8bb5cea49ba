"""Training a head, and an adapter, on examples."""

import numpy as np
import torch
from labelled_pairs import CHANGED
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, logsigmoid

from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import FABRICATIONS, FAITHFUL

EPOCHS = 6
BATCH = 32
RATES = 2e-4, 3e-3  # for the weights on states, and for the others
DECAY, STATES_DECAY = 0.01, 5.0
DROPOUT = 0.3
GLANCES = 0.25  # the share of examples that are shown after their first reading alone
WORDS_WEIGHT = 0.5  # of blaming the right words, against giving the right label
ADAPTER_EPOCHS, ADAPTER_RATE, ADAPTER_DECAY = 2, 1e-3, 0.1
PRIORITY = load_rubric("v1").priority
EARLIER = torch.tensor(
    [
        [PRIORITY.index(other) < PRIORITY.index(kind) for other in FABRICATIONS]
        for kind in FABRICATIONS
    ]
).float()


def untrained_head(examples, with_states=True):
    torch.manual_seed(0)
    _, features, states = examples[0].clues[0]
    head = Head(features.size(1), states[0].numel() if with_states else 0)
    if with_states:
        sample = torch.cat([e.clues[0].states.flatten(1) for e in examples[::8]]).float()
        head.centre, head.spread = sample.mean(0), sample.std(0) + 1e-3
    return head


def train(head, examples, epochs=EPOCHS, rates=RATES):
    random = np.random.default_rng(0)
    wide = [head.of_word, head.of_pair]
    narrow = [weight for name, weight in head.named_parameters() if not name.startswith("of_")]
    groups = [{"params": wide, "weight_decay": STATES_DECAY}, {"params": narrow}]
    optimiser = torch.optim.AdamW(groups, weight_decay=DECAY, fused=True)
    batches = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, list(rates), epochs * batches, pct_start=0.1
    )
    for _ in range(epochs):
        for places in np.array_split(random.permutation(len(examples)), batches):
            batch = [examples[place] for place in places]
            _loss(head, batch, [e.clues[random.random() < GLANCES] for e in batch]).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    return head


def train_adapter(adapter, examples):
    """Train the adapter. A pair's doubt is the mean over the one or two ways it was read."""
    random = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(adapter.parameters(), weight_decay=ADAPTER_DECAY)
    batches = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, ADAPTER_RATE, ADAPTER_EPOCHS * batches, pct_start=0.1
    )
    for _ in range(ADAPTER_EPOCHS):
        for places in np.array_split(random.permutation(len(examples)), batches):
            batch = [examples[place] for place in places]
            both = adapter([reading for e in batch for reading in e.readings]).view(-1, 2)
            doubts = torch.where(torch.rand(len(batch)) < GLANCES, both[:, 0], both.mean(1))
            wrong = torch.tensor([float(e.label != FAITHFUL) for e in batch])
            binary_cross_entropy_with_logits(doubts, wrong).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    return adapter


def _loss(head, batch, clues):
    sizes = torch.tensor([len(each.features) for each in clues])
    members = torch.eye(len(batch), dtype=torch.bool).repeat_interleave(sizes, 1)  # (pair, row)
    states = torch.cat([head.standardised(each.states) for each in clues])
    features = torch.cat([each.features for each in clues])
    rows = head(features, dropout(states, DROPOUT), members)  # (row, kind)
    losses = map(_pair_loss, batch, clues, rows.split(sizes.tolist()))
    return sum(losses) / len(batch)


def _pair_loss(example, clues, rows):
    """A label says that its kind is there and that none before it in the priority is."""
    held = rows.logsumexp(0)
    absent = logsigmoid(-held)
    if example.label == FAITHFUL:
        return -absent.sum()
    if example.label == CHANGED:
        return -torch.log(1e-6 - torch.expm1(absent.sum()))
    kind = FABRICATIONS.index(example.label)
    # Most pairs hold one error, so the later kinds count as absent too, though less surely.
    others = (EARLIER[kind] + 0.5 * EARLIER[:, kind]) @ absent
    loss = -logsigmoid(held[kind]) - others
    if guilty := [row for row, word in enumerate(clues.words[0], 1) if word in example.guilty]:
        loss += WORDS_WEIGHT * (held[kind] - rows[guilty, kind].logsumexp(0))
    return loss
