# snakemake --profile workflow/profiles/slurm
# Needs the `slurm` extra. The nodes must share the environment, `out` and the caches of models.
# With `device: cuda`, each job that loads a model asks for one GPU. With `auto`, none does.
# Set `shards` in config.yaml to the number of nodes that are to share the decoding and the judging.
executor: slurm
jobs: 32
# Without these two, the cores and GPUs of the login node would be taken for the cluster's.
max-threads: 8
resources:
  gpu: 32  # in use at once
latency-wait: 60
default-resources:
  runtime: 240  # minutes
  # slurm_account: my-account
  # slurm_partition: my-partition
set-threads:
  weights: 4
  corpus: 4
  judge_shard: 4
  second_judge: 4
  planted: 4
