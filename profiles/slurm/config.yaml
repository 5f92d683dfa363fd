# snakemake --profile profiles/slurm --default-resources slurm_account=NAME slurm_partition=NAME
# Memory and time follow from each batch's size, and double on each retry.
__use_yte__: true
__definitions__:
  - import subprocess
  - accounting = subprocess.run("sacct --jobs 1", shell=True, capture_output=True).returncode == 0
executor: slurm
jobs: 100
retries: 2
latency-wait: 60
local-cores: 1
# squeue forgets a job minutes after it ends, so it is only for clusters without accounting.
slurm-status-command: '?"sacct" if accounting else "squeue"'
