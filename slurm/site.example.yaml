# Copy to slurm/site.yaml and edit. Leave a key out to take the cluster's default.
partition: gpu
account: my-project
qos: normal
# constraint: h100

nodes: 1
gpus: 1 # on each node; each gets a task
# tasks: 2 # on each node, if not one per GPU
cpus: 8 # for each task
memory: 64G # on each node
minutes: 1440 # a job that needs longer saves, requeues itself and goes on

array_width: 16 # the most jobs of an array that run at once
signal_seconds: 120 # warning before the time limit; a step and a save must fit in it
max_requeues: 100

setup: # shell lines that run before each job
  - module load cuda

sbatch: {} # other flags for training and evaluation, such as {mail-type: FAIL}
report: {} # flags for the report job, which needs no GPU, such as {partition: cpu}
