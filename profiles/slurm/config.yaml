executor: slurm
jobs: 100 # at once, over the whole cluster
cores: 2 # for one job; raise it if your nodes have more to give
retries: 2 # each asks for twice the memory and time
latency-wait: 60
scheduler: greedy
slurm-init-seconds-before-status-checks: 6

# default-resources:
#   slurm_account: my-project
#   slurm_partition: short

# Most steps take seconds, which is less than a queue does. So shards are decoded eight to a job,
# all that is fitted on one split is one job, and so are the tables with the report.
groups:
  examine: examine
  features: features
  split: run
  sample: run
  pca: run
  vocabulary: run
  words: run
  topics: run
  telling_words: run
  pouch_vocabulary: run
  idf: run
  encoding: run
  axis: run
  sentences: run
  training: run
  calibration: run
  prediction: run
  search_index: run
  all_splits: results
  all_predictions: results
  scores: results
  report: results
group-components:
  examine: 8
  features: 8
  results: 4
