"""Predictions: declared in a file, frozen in a ledger, and scored against the results."""
