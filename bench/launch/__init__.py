"""Running a sweep, here or on SLURM."""
