"""Question answering: whether an answer rests on its context."""
