"""Designs for tests that start from bare arrays."""

import pandas as pd

from roundtrip_audit.stats import agreement, intervals, paired
from roundtrip_audit.stats.design import Design


def design(size, documents=None, weights=1.0):
    return Design(pd.DataFrame({"document": documents}, range(size)), weights)


def share(flags, documents=None):
    return intervals.share(pd.Series(flags), design(len(flags), documents))


def paired_difference(one, two, documents=None):
    return paired.paired_difference(pd.Series(one), pd.Series(two), design(len(one), documents))


def agree(one, two, resamples, seed, weights=1.0, documents=None):
    sample = design(len(one), documents, weights)
    return agreement.agreement_with_gaps(pd.Series(one), pd.Series(two), sample, resamples, seed)
