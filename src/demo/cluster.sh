# shellcheck shell=bash
# A private Slurm cluster, for the demo, the system tests and the benchmarks. It needs root.
#
#   cluster_isolate PREFIX COMMAND...   run COMMAND in new network, PID and mount namespaces, with
#                                       the iogate installed under PREFIX on PATH
# Everything else works only in there, and nothing outlives COMMAND.
#
#   cluster_start [OPTION...]     cluster_create, then cluster_boot; cluster_stop ends it all
#     --setup stock|bb|select|both  which plugins are loaded (default $CLUSTER_SETUP, or bb)
#     --nodes N, --cpus N           nodes n1..nN and the fake CPUs of each (default 2 and 8)
#     --node ATTRIBUTES             added to every node, such as 'RealMemory=4000 Gres=gpu:2'
#     --sched PARAMETERS            SchedulerParameters
#     --conf LINES                  as cluster_set; may be repeated
#     --iogate LINES                as gate_set; may be repeated
#   cluster_set LINES...          add lines to slurm.conf, replacing those with the same key (or, on
#                                 lines such as NodeName=n1 ..., the same key and name)
#   cluster_unset KEY             remove such a line
#   cluster_use SETUP             change the plugins in slurm.conf; follow with ctld_restart
#   gate_set LINES...             as cluster_set, for iogate.conf
#   cluster_use_cgroups           for the brake; see cgroups.sh
#   ctld_start, ctld_stop, ctld_kill, ctld_restart, ctld_reconfigure
#   backup_start                  restart with a backup controller, the daemon slurmctld-backup
#   monitor_start [ARG...], monitor_stop, monitor_kill, monitor_pause, monitor_resume
#   load_source NAME              print the iogate.conf keys that read NAME's load file
#   load_set NAME LOAD|JSON       write that file and keep it fresh; load_freeze NAME lets it age
#   xrootd_start [RATE [PORT]]    serve $CLUSTER_DIR/data at root://localhost:1094, at most RATE
#                                 (such as 20m) bytes per second
#   daemon_start NAME COMMAND...  any other background process; it logs to $CLUSTER_DIR/log/NAME.log
#   daemon_pid NAME, daemon_alive NAME, daemon_signal NAME SIGNAL, daemon_stop NAME [SIGNAL]
#   await_port NAME FILTER        wait until that daemon listens, such as on 'sport = :80'
#   munge_start                   for a daemon that needs MUNGE before cluster_boot
#   as_user USER COMMAND...       user1, user2 and user3 are in the groups vo1, vo2 and vo3
#   wait_until [-t SECONDS] COMMAND...   poll until COMMAND succeeds; fail after 60 seconds
#   slurm_since RELEASE           whether Slurm is that release, such as 24.11, or a later one
#   cluster_logs [LINES]          print the end of every log
#
# slurmctld runs as the user slurm and the monitor as iogate. CLUSTER_CTLD_ENV, an array of
# NAME=VALUE, is added to slurmctld's environment. The plugins are those under $CLUSTER_PREFIX.

CLUSTER_ROOT=/run/iogate-private
CLUSTER_DIR=$CLUSTER_ROOT/cluster
CLUSTER_PREFIX=$CLUSTER_ROOT/prefix
CLUSTER_LIBRARY=$(realpath "${BASH_SOURCE[0]}")
CLUSTER_NODE_WRAPPER=()
# shellcheck source=src/demo/cgroups.sh
source "${CLUSTER_LIBRARY%/*}/cgroups.sh"

# The shell stays as process 1 to reap orphans. Started in the background, this command ends with
# the caller, even one that is killed; a function there would leave a subshell in between.
# shellcheck disable=SC2016
CLUSTER_ISOLATE=(setpriv --pdeathsig KILL unshare --net --pid --uts --ipc --fork --mount-proc
  --kill-child bash -c 'source "$0" && _cluster_furnish "$1" && shift && "$@"; exit' "$CLUSTER_LIBRARY")
cluster_isolate() { "${CLUSTER_ISOLATE[@]}" "$@"; }

_cluster_furnish() {
  # Outside the new namespaces, all this would change the machine itself.
  (($$ == 1)) || return
  umask 022
  # Name look-ups fail while 127.0.0.1 is the only address.
  ip link set lo up && ip addr add 127.0.0.2/8 dev lo && hostname ctl1 || return
  # Programs name their semaphores by process ids, which repeat from one namespace to the next.
  mount -t tmpfs tmpfs /dev/shm || return
  # The prefix is entered first, since it may lie in the /run that is about to be covered.
  (cd "$1" && mount -t tmpfs -o mode=755 tmpfs /run &&
    mkdir -p "$CLUSTER_ROOT"/{prefix,etc,tmp} && chmod 1777 "$CLUSTER_ROOT/tmp" &&
    mount --no-canonicalize --bind . "$CLUSTER_ROOT/prefix") && _cluster_names || return
  unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SINFO_@}" "${!SALLOC_@}" \
    {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  export PATH=$CLUSTER_ROOT/prefix/bin:$PATH:/usr/sbin:/sbin
  export SLURM_CONF=$CLUSTER_DIR/slurm.conf TMPDIR=$CLUSTER_ROOT/tmp
}

# Gives the namespace its own host names, users and groups.
_cluster_names() {
  local etc=$CLUSTER_ROOT/etc id=61000 entry file
  printf '%s\n' '127.0.0.1 localhost ctl1' '127.0.0.2 ctl2' >"$etc/hosts"
  for file in passwd group; do
    grep -Ev '^(slurm|iogate|user[123]|vo[123]):' "/etc/$file" >"$etc/$file"
  done
  for entry in slurm:slurm iogate:iogate user1:vo1 user2:vo2 user3:vo3; do
    id=$((id + 1))
    echo "${entry%:*}:x:$id:$id::$CLUSTER_DIR/work:/bin/bash" >>"$etc/passwd"
    echo "${entry#*:}:x:$id:" >>"$etc/group"
  done
  for file in hosts passwd group; do
    mount --bind "$etc/$file" "/etc/$file" || return
  done
}

wait_until() {
  local wait_limit=60
  if [[ $1 == -t ]]; then
    wait_limit=$2
    shift 2
  fi
  local wait_deadline=$((SECONDS + wait_limit)) wait_pause=0.05
  until "$@"; do
    if ((SECONDS > wait_deadline)); then
      echo "still false after $wait_limit s: $*" >&2
      return 1
    fi
    sleep "$wait_pause"
    wait_pause=0.2
  done
}

as_user() {
  setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups \
    env USER="$1" LOGNAME="$1" HOME="$CLUSTER_DIR/work" "${@:2}"
}

# Each daemon leads its own process group, which is what signals go to.
daemon_start() {
  local name=$1
  shift
  mkdir -p "$CLUSTER_DIR"/{log,pid}
  (
    setsid "$@" </dev/null >>"$CLUSTER_DIR/log/$name.log" 2>&1 3>&- 4>&- &
    echo $! >"$CLUSTER_DIR/pid/$name"
  )
}

_daemon_start_as() {
  daemon_start "$2" setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups "${@:3}"
}

daemon_pid() { echo "$(<"$CLUSTER_DIR/pid/$1")"; }
daemon_alive() { [[ -e $CLUSTER_DIR/pid/$1 ]] && kill -0 "$(daemon_pid "$1")" 2>/dev/null; }
_daemon_gone() { ! daemon_alive "$1"; }
daemon_signal() { kill -s "$2" -- "-$(daemon_pid "$1")"; }

daemon_stop() {
  [[ -e $CLUSTER_DIR/pid/$1 ]] || return 0
  local pid
  pid=$(daemon_pid "$1")
  { kill -s "${2:-TERM}" "$pid" && kill -s CONT "$pid"; } 2>/dev/null || true
  wait_until _daemon_gone "$1" || return
  kill -s KILL -- "-$pid" 2>/dev/null || true
  rm "$CLUSTER_DIR/pid/$1"
}

cluster_logs() {
  local log
  for log in "$CLUSTER_DIR"/log/*.log; do
    if [[ -s $log ]]; then tail -v -n "${1:-25}" "$log"; fi
  done
}

_conf_key() {
  local first=${1%% *}
  if [[ ${first%%=*} == *Name && $first != ClusterName=* ]]; then
    echo "$first"
  else
    echo "${first%%=*}"
  fi
}

_conf_unset() {
  local line kept=()
  while IFS= read -r line; do
    [[ "${line,,} " == "${2,,}"[\ =]* ]] || kept+=("$line")
  done <"$1"
  printf '%s\n' "${kept[@]}" >"$1"
}

# A daemon that reads the file meanwhile finds all of the change, or none.
_conf_set() {
  local file=$1 line
  shift
  cp -p "$file" "$file.new"
  while read -r line; do
    [[ $line ]] || continue
    _conf_unset "$file.new" "$(_conf_key "$line")"
    echo "$line" >>"$file.new"
  done < <(printf '%s\n' "$@")
  mv "$file.new" "$file"
}

cluster_set() { _conf_set "$SLURM_CONF" "$@"; }
cluster_unset() { _conf_unset "$SLURM_CONF" "$1"; }
gate_set() { _conf_set "$CLUSTER_DIR/iogate.conf" "$@"; }

# Prints the folder of iogate's plugins.
cluster_plugins() {
  local folder
  for folder in "$CLUSTER_PREFIX"/{lib,lib64,lib/*}/iogate; do
    [[ -d $folder ]] && echo "$folder" && return
  done
  echo "this installation of iogate has no plugins" >&2
  return 1
}

# Prints the folder of Slurm's own plugins, which holds the library its commands link.
_stock_plugins() {
  local library
  library=$(ldd "$(command -v sbatch)" | grep -o '/.*/libslurmfull\.so') && echo "${library%/*}"
}

cluster_use() {
  local ours stock
  stock=$(_stock_plugins) || return
  cluster_unset JobSubmitPlugins
  cluster_unset BurstBufferType
  case $1 in
    stock) cluster_set "PluginDir=$stock"; return ;;
    bb | select | both) ours=$(cluster_plugins) || return ;;
    *) echo "unknown set-up '$1': use stock, bb, select or both" >&2; return 1 ;;
  esac
  [[ $1 == bb ]] || ours=$ours/select:$ours
  [[ $1 == select ]] || cluster_set BurstBufferType=burst_buffer/iogate
  cluster_set "PluginDir=$ours:$stock" JobSubmitPlugins=iogate
}

slurm_since() { (($(slurmd -V | tr -dc 0-9 | cut -c 1-4) >= ${1/./})); }

_cluster_defaults() {
  cat >"$SLURM_CONF" <<END
ClusterName=private
SlurmctldHost=ctl1
SlurmUser=slurm
AuthInfo=socket=$CLUSTER_DIR/munge/socket
StateSaveLocation=$CLUSTER_DIR/save
SlurmctldPidFile=$CLUSTER_DIR/save/slurmctld.pid
SlurmdSpoolDir=$CLUSTER_DIR/spool/%n
SlurmdPidFile=$CLUSTER_DIR/spool/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
PriorityType=priority/multifactor
ReturnToService=2
MailProg=/bin/true
PartitionName=main Nodes=ALL Default=YES State=UP
END
  printf '%s\n' "StateDir=$CLUSTER_DIR/state" PollInterval=1 StaleAfter=5 \
    >"$CLUSTER_DIR/iogate.conf"
  # Either keeps slurmd from asking systemd for a cgroup. Older releases lack "disabled".
  local cgroup=disabled
  slurm_since 24.11 || cgroup=cgroup/v1
  echo "CgroupPlugin=$cgroup" >"$CLUSTER_DIR/cgroup.conf"
}

# Makes the folders that need no Slurm, and enters the one that every user can write.
cluster_folders() {
  if [[ ${SLURM_CONF-} != "$CLUSTER_DIR/slurm.conf" ]]; then
    echo "a private cluster needs cluster_isolate; run tests through test/system/run" >&2
    return 1
  fi
  mkdir -p "$CLUSTER_DIR"/{log,pid,spool,load/fresh} &&
    install -d -m 1777 "$CLUSTER_DIR"/{work,data} &&
    install -d -o slurm -g iogate -m 3775 "$CLUSTER_DIR/state" &&
    install -d -o slurm "$CLUSTER_DIR"/{save,munge} &&
    cd "$CLUSTER_DIR/work" || return
}

cluster_create() {
  local setup=${CLUSTER_SETUP:-bb} nodes=2 cpus=8 attributes='' slurm=() gate=() n
  while (($#)); do
    case $1 in
      --setup) setup=$2 ;;
      --nodes) nodes=$2 ;;
      --cpus) cpus=$2 ;;
      --node) attributes=$2 ;;
      --sched) slurm+=("SchedulerParameters=$2") ;;
      --conf) slurm+=("$2") ;;
      --iogate) gate+=("$2") ;;
      *) echo "cluster_create: unknown option $1" >&2; return 1 ;;
    esac
    shift 2
  done
  cluster_folders && _cluster_defaults && cluster_use "$setup" || return
  cluster_set "NodeName=DEFAULT RealMemory=16000"
  for ((n = 1; n <= nodes; n++)); do
    echo "NodeName=n$n NodeAddr=127.0.0.1 Port=$((17000 + n)) Sockets=1 CoresPerSocket=$cpus" \
      "$attributes" >>"$SLURM_CONF"
  done
  cluster_set "${slurm[@]}"
  gate_set "${gate[@]}"
}

munge_start() {
  local munge=$CLUSTER_DIR/munge
  ! daemon_alive munged || return 0
  head -c 128 /dev/urandom | install -o slurm -m 600 /dev/stdin "$munge/key"
  _daemon_start_as slurm munged munged --foreground --socket="$munge/socket" \
    --key-file="$munge/key" --pid-file="$munge/pid" --seed-file="$munge/seed"
  wait_until test -S "$munge/socket"
}

cluster_boot() {
  local nodes
  munge_start && ctld_start || return
  mapfile -t nodes < <(sinfo -h -N -o %N | sort -u)
  # Job steps detach from slurmd, so the nodes get a PID namespace that ends them all at once.
  # shellcheck disable=SC2016
  daemon_start slurmd "${CLUSTER_NODE_WRAPPER[@]}" unshare --pid --fork --mount-proc --kill-child \
    bash -c 'for node; do slurmd -D -N "$node" & done; sleep infinity; exit' - "${nodes[@]}"
  wait_until _nodes_registered
}

_nodes_registered() {
  local states
  states=$(sinfo -h -N -o %T) && [[ $states != *unk* && $states != *\** ]]
}

cluster_start() { cluster_create "$@" && cluster_boot; }

cluster_stop() {
  local file
  cd / || return
  for file in "$CLUSTER_DIR"/pid/*; do
    if [[ -e $file ]]; then daemon_stop "${file##*/}" KILL; fi
  done
  # A job may still be writing while the kernel ends it.
  wait_until rm -rf "$CLUSTER_DIR" 2>/dev/null
}

_listens() { [[ $(ss -Hltn "$1") ]]; }
_settled() { _daemon_gone "$1" || _listens "$2"; }

await_port() {
  wait_until _settled "$1" "$2" && daemon_alive "$1" && return
  echo "$1 did not start" >&2
  return 1
}

# A starting slurmctld ends the one in the pid file, which the primary and the backup share here.
_forget_ctld_pid() { rm -f "$CLUSTER_DIR/save/slurmctld.pid"; }

ctld_start() {
  _forget_ctld_pid
  _daemon_start_as slurm slurmctld env "${CLUSTER_CTLD_ENV[@]}" slurmctld -D "$@"
  await_port slurmctld 'sport = :6817 and not src 127.0.0.2' && wait_until _ctld_answers
}

_ctld_answers() { sinfo -h >/dev/null 2>&1; }
ctld_stop() { daemon_stop slurmctld; }
ctld_kill() { daemon_stop slurmctld KILL; }
ctld_restart() { ctld_stop && ctld_start "$@"; }
ctld_reconfigure() { scontrol reconfigure && wait_until _ctld_answers; }

# The backup takes over after SlurmctldTimeout, or at once on "scontrol takeover".
backup_start() {
  ctld_stop || return
  cluster_set CommunicationParameters=NoCtldInAddrAny
  grep -q ^SlurmctldTimeout= "$SLURM_CONF" || cluster_set SlurmctldTimeout=10
  grep -q ^SlurmctldHost=ctl2 "$SLURM_CONF" || echo SlurmctldHost=ctl2 >>"$SLURM_CONF"
  ctld_start || return
  _forget_ctld_pid
  # shellcheck disable=SC2016
  daemon_start slurmctld-backup unshare --uts bash -c 'hostname ctl2 && exec "$@"' - \
    setpriv --reuid slurm --regid slurm --init-groups env "${CLUSTER_CTLD_ENV[@]}" slurmctld -D
  await_port slurmctld-backup 'src 127.0.0.2:6817' && ctld_reconfigure
}

monitor_start() { _daemon_start_as iogate monitor iogate monitor "$@"; }
monitor_stop() { daemon_stop monitor; }
monitor_kill() { daemon_stop monitor KILL; }
monitor_pause() { daemon_signal monitor STOP; }
monitor_resume() { daemon_signal monitor CONT; }

load_source() { echo "Monitor=json Url=file://$CLUSTER_DIR/load/$1.json LoadPath=/load"; }

load_set() {
  local file=$CLUSTER_DIR/load/$1.json json=$2
  [[ $json == \{* ]] || json="{\"load\": $json}"
  mkdir -p "$CLUSTER_DIR/load/fresh"
  echo "$json" >"$file.new" && mv "$file.new" "$file" &&
    ln -sf "$file" "$CLUSTER_DIR/load/fresh/$1" || return
  # shellcheck disable=SC2016
  daemon_alive load-writer ||
    daemon_start load-writer bash -c 'while sleep 0.5; do touch -c "$0"/*; done' \
      "$CLUSTER_DIR/load/fresh"
}

load_freeze() { rm "$CLUSTER_DIR/load/fresh/$1"; }

xrootd_start() {
  local rate=${1-} port=${2:-1094}
  local name=xrootd${2:+-$2}
  local home=$CLUSTER_DIR/$name
  install -d -o nobody "$home"
  printf '%s\n' "xrd.port $port" "all.export /" "oss.localroot $CLUSTER_DIR/data" \
    "all.adminpath $home" "all.pidpath $home" >"$home/xrootd.cfg"
  # Without a report that has "sync", the statistics count a connection's bytes only when it closes.
  echo "xrd.report 127.0.0.1:9 every 1 all sync" >>"$home/xrootd.cfg"
  if [[ $rate ]]; then
    printf '%s\n' "xrootd.fslib throttle default" "throttle.throttle data $rate" >>"$home/xrootd.cfg"
    # XRootD 5.5.3 has crashed with many throttled readers and asynchronous IO, its default.
    echo "xrootd.async off" >>"$home/xrootd.cfg"
  fi
  _daemon_start_as nobody "$name" xrootd -c "$home/xrootd.cfg" -I v4
  await_port "$name" "sport = :$port"
}
