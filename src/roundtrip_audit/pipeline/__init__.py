"""What lies between Snakemake and the stages: whose file it is, the lock, and the hooks."""
