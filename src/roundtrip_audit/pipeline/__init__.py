"""The layer between Snakemake and the stages: file ownership, the lock, receipts and hooks."""
