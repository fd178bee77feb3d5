#!/bin/sh
# Four tasks load one file together. From a folder that all nodes share:
#   BATCH_DB=postgres://USER@HOST/DATABASE sbatch load.sbatch receipts.csv [OPTION]...
#SBATCH --job-name=load-receipts
#SBATCH --array=1-4
#SBATCH --cpus-per-task=2
#SBATCH --requeue
#SBATCH --output=load-receipts-%A-%a.log

# With exec, the signal from scancel reaches batchctl, which leaves its work to the other tasks.
exec batchctl load "$@" --table receipts --key receipt_id --partitions 64 \
    --threads "$SLURM_CPUS_PER_TASK" --join --work-dir "$SLURM_SUBMIT_DIR/work"
