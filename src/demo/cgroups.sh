# shellcheck shell=bash
# Gives a private cluster's nodes what the brake needs, in cgroups below the caller's own.
#
#   cluster_reserve_cgroups   call it before cluster_isolate
#   cluster_use_cgroups       call it between cluster_create and cluster_boot. It fails on a machine
#                             that has the cpu controller neither in cgroup v1 nor under systemd

# Prints the name of the v1 hierarchy with that controller, such as cpu,cpuacct.
_v1_hierarchy() { cut -d : -f 2 /proc/self/cgroup | grep -w "$1"; }

# _v1_mount CONTROLLER FOLDER: mounts its hierarchy there, and prints the caller's group's folder.
_v1_mount() {
  local hierarchy
  hierarchy=$(_v1_hierarchy "$1") && mkdir -p "$2" &&
    mount -t cgroup -o "$hierarchy" none "$2" 2>/dev/null &&
    echo "$2$(sed -n "s/^[0-9]*:$hierarchy://p" /proc/self/cgroup)"
}

# cgroup_remove FOLDER: thaws the group and those below it, and removes them once they are empty.
cgroup_remove() {
  [[ -d $1 ]] || return 0
  # A suspended job is frozen, and cannot be killed until it is thawed.
  find "$1" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \;
  find "$1" -depth -type d -exec rmdir {} + 2>/dev/null
}

_v1_remove_after() {
  local controller group
  tail -s 0.2 --pid="$1" -f /dev/null
  mount -t tmpfs none /run || return
  for controller in freezer cpu; do
    group=$(_v1_mount "$controller" "/run/$controller") &&
      wait_until cgroup_remove "$group/$CLUSTER_CGROUP"
  done
}

_v2_own() { echo "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)"; }

# _v2_descend NAME: moves the only process of a group below it, so that it can pass on controllers.
_v2_descend() {
  local group
  group=$(_v2_own)
  mkdir "$group/$1" && echo $$ >"$group/$1/cgroup.procs" &&
    sed 's/\</+/g' "$group/cgroup.controllers" >"$group/cgroup.subtree_control"
}

# shellcheck disable=SC2016
cluster_reserve_cgroups() {
  export CLUSTER_CGROUP=iogate-private-$$
  if _v1_hierarchy cpu >/dev/null; then
    setsid -f unshare --mount bash -c 'source "$0" && _v1_remove_after "$1"' "$CLUSTER_LIBRARY" $$ \
      </dev/null &>/dev/null 3>&- 4>&-
  elif systemd-run -q --scope -p Delegate=yes true 2>/dev/null; then
    # systemd removes the scope when its last process has ended.
    CLUSTER_ISOLATE=(systemd-run -q --scope -p Delegate=yes
      bash -c 'source "$0" && _v2_descend "$CLUSTER_CGROUP"; exec "$@"' "$CLUSTER_LIBRARY"
      "${CLUSTER_ISOLATE[@]}")
  fi
}

# _enter_cgroups v1|v2 GROUPS COMMAND...: runs it in a cgroup namespace with these as its root.
_enter_cgroups() {
  local group
  for group in $2; do echo $$ >"$group/cgroup.procs" || return; done
  # shellcheck disable=SC2016
  exec unshare --cgroup --mount bash -c 'source "$0" && umount -Rl /sys/fs/cgroup &&
    "_$1_furnish" && exec "${@:3}"' "$CLUSTER_LIBRARY" "$@"
}

_v1_furnish() {
  local controller
  mount -t tmpfs none /sys/fs/cgroup || return
  for controller in freezer cpu; do
    umount "$CLUSTER_ROOT/$controller" &&
      _v1_mount "$controller" "/sys/fs/cgroup/$controller" >/dev/null || return
  done
}

# Slurm expects the groups that systemd makes.
_v2_furnish() {
  mount -t cgroup2 none /sys/fs/cgroup && _v2_descend init.scope &&
    mkdir /sys/fs/cgroup/system.slice &&
    sed 's/\</+/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/system.slice/cgroup.subtree_control
}

cluster_use_cgroups() {
  local version=v1 controller group groups=''
  if _v1_hierarchy cpu >/dev/null; then
    for controller in freezer cpu; do
      group=$(_v1_mount "$controller" "$CLUSTER_ROOT/$controller")/$CLUSTER_CGROUP &&
        mkdir -p "$group" && groups+=" $(mktemp -d "$group/XXXXXX")" || return
    done
  else
    version=v2 group=$(_v2_own)
    [[ $group == */"$CLUSTER_CGROUP" ]] && grep -qw cpu "$group/cgroup.controllers" &&
      groups=$(mktemp -d "${group%/*}/XXXXXX") || return
  fi
  # shellcheck disable=SC2016,SC2034
  CLUSTER_NODE_WRAPPER=(bash -c 'source "$0" && _enter_cgroups "$@"' "$CLUSTER_LIBRARY" "$version" "$groups")
  cluster_set ProctrackType=proctrack/cgroup
  printf '%s\n' "CgroupPlugin=cgroup/$version" IgnoreSystemd=yes >"$CLUSTER_DIR/cgroup.conf"
}
