# snakemake --profile workflow/profiles/slurm
# Needs the `slurm` extra, and the environment and `out` on a filesystem that the nodes share.
# With `device: cuda`, each job that loads a model asks for one GPU.
executor: slurm
jobs: 32
latency-wait: 60
default-resources:
  runtime: 240  # minutes
  # slurm_account: my-account
  # slurm_partition: my-partition
set-threads:
  weights: 4
  corpus: 4
  roundtrip_shard: 8
  judge_shard: 4
  second_judge: 4
  planted: 4
  verifier: 8
