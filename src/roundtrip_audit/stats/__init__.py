"""The statistics, as pure functions on tables.

Importing scipy.stats, scipy.optimize or statsmodels takes longer than analysing a whole study, so
these modules use scipy.special, and the tests compare them with those libraries.
"""
