executor: slurm
jobs: 100 # at once, over the whole cluster
cores: 2 # for one job; raise it if your nodes have more to give
retries: 2 # each asks for twice the memory and time, and skips the finished steps
latency-wait: 60
scheduler: greedy
slurm-init-seconds-before-status-checks: 6

# default-resources:
#   slurm_account: my-project
#   slurm_partition: short

# rules/ puts short jobs into groups: all that is fitted on one split is one job, and so are the
# tables with the report. Shards go eight to a job. On many images, each step that works image by
# image is cut into parts: part-1 is the first such step of a method, and part-2 the next.
group-components:
  examine: 8
  features: 8
  label: 8
  part-1: 4
  part-2: 4
  part-3: 4
  part-4: 4
  results: 4
