"""A user's gate and judge."""

from call_log import record_call


def lost_words(originals, reconstructions):
    record_call("gate")
    pairs = zip(originals, reconstructions, strict=True)
    return [len(set(before.split()) - set(after.split())) for before, after in pairs]


def by_length(originals, reconstructions):
    record_call("judge")
    pairs = zip(originals, reconstructions, strict=True)
    return ["added" if len(after) > len(before) else "faithful" for before, after in pairs]
