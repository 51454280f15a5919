# Put your values in slurm/site.yaml; slurm/site.example.yaml explains them. null leaves the cluster's default.
name: slurm
site: null # slurm/site.yaml, if it exists
partition: null
account: null
qos: null
constraint: null
nodes: 1
gpus: 0
tasks: null
cpus: null
minutes: null
memory: null
array_width: 256
signal_seconds: 120
max_requeues: 100
setup: []
sbatch: {}
report: {}
