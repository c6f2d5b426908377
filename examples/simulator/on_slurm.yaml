# Each trial is a Slurm job:  orchestrator run examples/simulator/on_slurm.yaml
# With no cluster at hand, add --set jobs=local
command: [awk, -f, flight.awk, shot.in]   # for MPI: [srun, ./solver, case.in]
templates: shot.in
parameters:
  angle: {min: 5, max: 60, unit: °}
  spin: {min: 0, max: 8000, step: 50, unit: rpm}
maximize: carry
results:
  carry: {unit: m, pattern: 'landed after (\S+) m'}
budget: 20
workers: 4                    # jobs at a time, queued or running
resources: {cpus: 1, memory: 1GB}
jobs:
  scheduler: slurm
  walltime: 10m
  # queue: long
  # account: aero
  # nodes: 2
  # tasks_per_node: 32
  # setup: [module load openmpi]
