# snakemake --profile profiles/slurm --default-resources slurm_account=NAME slurm_partition=NAME
# Memory and time follow from each cell's size, and double on each retry.
executor: slurm
jobs: 100
retries: 2
latency-wait: 60
local-cores: 1
# squeue answers on clusters without accounting too.
slurm-status-command: squeue
# One cluster job draws a batch's samples and uses them, so they never wait in a queue.
groups: [generate=batch, estimate=batch]
