#!/bin/bash
# A real one-node SLURM on loopback, with two stand-in GPUs, for the tests. Run it as root.
#
#   slurm/test-cluster.sh start /tmp/cluster && export SLURM_CONF=/tmp/cluster/slurm.conf
#   slurm/test-cluster.sh stop /tmp/cluster
#
# It needs Debian's slurmctld slurmd slurm-client munge slurmdbd mariadb-server. The folder's path must be absolute
# and short, because it holds unix sockets. PORT is the first of three ports.
set -euo pipefail
action=${1:?start or stop}
root=${2:?a folder}
port=${PORT:-16817}
host=$(hostname -s)
munge_socket=$root/run/munge.sock
db_socket=$root/run/db.sock
export SLURM_CONF=$root/slurm.conf

await() {
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  echo "Gave up waiting for: $*. See $root/log." >&2
  return 1
}
daemon() {
  setsid "$@" >"$root/log/$1.out" 2>&1 </dev/null &
  echo $! >"$root/run/$1.id"
}
node_idle() { [ "$(sinfo -h -p main -o %t)" = idle ]; }
queue_empty() { [ -z "$(squeue -h)" ]; }
exited() { [ ! -e "/proc/$1" ] || grep -q '^State:.Z' "/proc/$1/status"; }

configure() {
  mkdir -p "$root"/{log,run,state,spool}
  [ -e "$root/munge.key" ] || mungekey -c -k "$root/munge.key"
  for gpu in "$root"/gpu{0,1}; do [ -e "$gpu" ] || mknod "$gpu" c 1 3; done
  echo "Name=gpu File=$root/gpu[0-1]" >"$root/gres.conf"
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmUser=root
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
# A short-lived credential lets a requeued job restart in seconds.
AuthInfo=socket=$munge_socket,cred_expire=5
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/run/slurmctld.pid
SlurmdPidFile=$root/run/slurmd.pid
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 2))
AccountingStoragePass=$munge_socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
ReturnToService=2
KillWait=5
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=32 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
CONF
  install -m 600 /dev/stdin "$root/slurmdbd.conf" <<CONF
SlurmUser=root
AuthInfo=socket=$munge_socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort=$((port + 2))
CommunicationParameters=NoInAddrAny
PidFile=$root/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
CONF
}

start() {
  # The daemons listen on the address of the host's name, whatever NodeAddr says.
  if ! getent ahostsv4 "$(hostname)" | head -1 | grep -q '^127\.'; then
    echo "$(hostname) must resolve to a loopback address. Add it to /etc/hosts." >&2
    exit 1
  fi
  configure
  daemon munged -F --key-file="$root/munge.key" --socket="$munge_socket" \
    --pid-file="$root/run/munged.pid" --seed-file="$root/run/munge.seed"
  await munge -n -S "$munge_socket"
  database=(--no-defaults --user=root --datadir="$root/db" --innodb-log-file-size=8M)
  [ -d "$root/db" ] || mariadb-install-db "${database[@]}" --skip-test-db >"$root/log/install-db.out" 2>&1
  daemon mariadbd "${database[@]}" --socket="$db_socket" --skip-networking
  await mariadb-admin --no-defaults -S "$db_socket" ping
  MYSQL_UNIX_PORT=$db_socket daemon slurmdbd -D
  await sacctmgr -n list cluster
  daemon slurmctld -D
  daemon slurmd -D -N "$host"
  await node_idle
}

stop() {
  if [ -e "$root/run/slurmctld.id" ]; then
    squeue -h -o %F | sort -u | xargs -r scancel || true
    await queue_empty || true
  fi
  for name in slurmd slurmctld slurmdbd mariadbd munged; do
    [ -e "$root/run/$name.id" ] || continue
    pid=$(cat "$root/run/$name.id")
    kill "$pid" || true
    await exited "$pid"
    rm "$root/run/$name.id"
  done
}

case $action in
  start | stop) "$action" ;;
  *) echo "Use start or stop." >&2 && exit 2 ;;
esac
