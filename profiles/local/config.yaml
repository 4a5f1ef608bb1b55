# One machine: all of its cores, and no more jobs at once than fit in this much memory.
cores: all
resources:
  mem_mb: 16000
scheduler: greedy
retries: 1
