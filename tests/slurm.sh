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
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=20000
PartitionName=all Nodes=localhost Default=YES State=UP
CONF

# Snakemake's plugin drops SLURM_CONF, and srun would then ask DNS for a controller.
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$home/bin/srun"
chmod +x "$home/bin/srun"
export PATH="$home/bin:$PATH"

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
