#!/usr/bin/env bash
# Runs a command with a one-node Slurm cluster on loopback, and stops the cluster afterwards.
# Needs root, and Debian's slurm-wlm and munge. Touches nothing outside a temporary folder.
set -euo pipefail

for program in munged slurmctld slurmd; do
  PATH="$PATH:/usr/sbin" command -v "$program" >/dev/null ||
    { echo "$program is missing: apt-get install slurm-wlm munge" >&2; exit 1; }
done
export PATH="$PATH:/usr/sbin"

home=$(mktemp -d)
chmod 755 "$home"
mkdir "$home"/{state,spool,bin}
daemons=()
stop() {
  scancel --user "$(id -un)" 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$home"
}
trap stop EXIT

export SLURM_CONF="$home/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=pictolex
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SchedulerParameters=batch_sched_delay=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=3600
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
# More than the machine has, so that the jobs of several tests run at once.
NodeName=localhost NodeAddr=127.0.0.1 CPUs=32 RealMemory=128000
PartitionName=all Nodes=localhost Default=YES State=UP
PartitionName=brief Nodes=localhost MaxTime=1 State=UP
CONF

# Snakemake's plugin drops SLURM_CONF, and srun would then ask DNS for a controller.
# As on many clusters, the node has no model hub.
printf '#!/bin/sh\nSLURM_CONF=%q HF_HUB_OFFLINE=1 exec %q "$@"\n' \
  "$SLURM_CONF" "$(command -v srun)" >"$home/bin/srun"
# The plugin waits ten seconds longer after each look that finds no job done, which would be half
# of the tests' time. So its looks, and no others, wait up to 30 seconds for the run's jobs to end.
squeue=$(command -v squeue)
cat >"$home/bin/squeue" <<WRAPPER
#!/bin/bash
for _ in {1..60}; do
  [ "\$1" = '--format=%i|%T' ] && [ -n "\$("$squeue" --noheader "\${@: -2}")" ] && sleep 0.5 || break
done
exec "$squeue" "\$@"
WRAPPER
chmod +x "$home"/bin/*
export PATH="$home/bin:$PATH" PICTOLEX_TEST_CLUSTER=1

mungekey --create --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" 2>"$home/munged.log" &
daemons+=($!)
for _ in {1..50}; do [ -S "$home/munge.socket" ] && break || sleep 0.1; done
slurmctld -D >"$home/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost >"$home/slurmd.log" 2>&1 &
daemons+=($!)

for _ in {1..60}; do
  if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
    "$@"
    exit
  fi
  sleep 0.5
done
tail "$home"/*.log >&2
echo "The cluster did not start." >&2
exit 1
