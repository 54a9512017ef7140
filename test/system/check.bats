#!/usr/bin/env bats

load helpers

# own_plugins [SETUP]: a cluster whose plugins are a copy, with the gate's library at $LIBRARY.
own_plugins() {
  cluster_create --setup "${1:-bb}" --iogate 'StorageName=se1 Default=yes Slots=8'
  cp -r "$(cluster_plugins)" plugins
  sed -i "/^PluginDir=/s|$(cluster_plugins)|$PWD/plugins|g" "$SLURM_CONF"
  LIBRARY=$PWD/plugins/libiogate-gate.so
  cp "$LIBRARY" good.so
}

# edit_library SED_SCRIPT: the good library, with some text replaced by other text of its length.
edit_library() { LC_ALL=C sed "$1" good.so >"$LIBRARY"; }

# refused TEXT [COMMAND_PREFIX...]: check fails, and has the text in its error about the library.
refused() {
  run -1 "${@:2}" timeout 60 iogate check
  grep "^error  *$LIBRARY " <<<"$output" | grep -F -- "$1"
}

@test "check says when the boost outweighs the site's other priority factors" {
  cluster_create --iogate 'StorageName=se1 Slots=8' --conf $'PriorityWeightQOS=7000\nPriorityWeightFairshare=5000'
  about_boost() { iogate check --offline | grep iogate_boost; }
  [[ $(about_boost) == 'warning  iogate_boost=10000 outweighs each '*QOS=7000*Fairshare=5000*'under 7000'* ]]
  cluster_set SchedulerParameters=iogate_boost=12000
  [[ $(about_boost) == warning*'factors together'* ]]
  cluster_set PriorityWeightTRES=CPU=8000,Mem=8000
  [[ $(about_boost) == ok*'Fairshare=5000, but not'* ]]
  cluster_set PriorityWeightTRES=CPU=0 PriorityFlags=NO_NORMAL_QOS
  [[ $(about_boost) == ok*'outweighs PriorityWeightFairshare=5000, but not'* ]]
  cluster_set SchedulerParameters=iogate_boost=1000
  run -0 iogate check --offline
  [[ $output != *boost* ]]
}

@test "check validates both files, the plugins and the monitors" {
  cluster_create --iogate "StorageName=se1 Slots=8 $(load_source se1)"
  run -1 iogate check
  [[ $output == *'error    se1 monitor:'* ]]
  load_set se1 0.5
  run -0 iogate check
  [[ $output == *'se1 monitor: load 0.50'* && $output != *warning* ]]

  cluster_set PriorityType=priority/basic SchedulerParameters=iogate_node_slots=2
  run -0 iogate check
  [[ $output == *'priority/basic: there is no priority boost'* && $output == *'node slots have no effect'* ]]

  echo 'SchedulerParameters=bf_continue,iogate_high=high' >"$CLUSTER_DIR/more.conf"
  cluster_unset SchedulerParameters
  echo 'Include more.conf' >>"$SLURM_CONF"
  gate_set PollInterval=fast
  run -1 iogate check --json
  [[ $output == *'more.conf:1: iogate_high=high must be'* && $output == *'iogate.conf:4: PollInterval=fast'* ]]
}

@test "check catches a plugin built for another Slurm release" {
  cluster_create --iogate 'StorageName=se1 Slots=8'
  mkdir old
  cp "$(cluster_plugins)"/*.so old
  LC_ALL=C sed -i 's/\(iogate plugin for Slurm \)../\117/' old/burst_buffer_iogate.so
  cluster_set "PluginDir=$PWD/old"
  run -1 iogate check
  [[ $output == *'burst_buffer_iogate.so is built for Slurm 17.'*'rebuild iogate'* ]]
}

@test "check loads the gate's library once, and disturbs no running controller" {
  own_plugins both
  cluster_boot
  pid=$(<"$CLUSTER_DIR/save/slurmctld.pid")
  run -0 iogate check
  [[ $(grep libiogate-gate <<<"$output") == "ok       $LIBRARY loads in slurmctld" ]]
  [[ $(<"$CLUSTER_DIR/save/slurmctld.pid") == "$pid" ]]
  daemon_alive slurmctld
  run -0 as_user user1 iogate check
  [[ $output == *"$LIBRARY loads in slurmctld"* ]]
}

@test "check refuses a library that is missing, no file, or unreadable for SlurmUser" {
  own_plugins
  chown user1 "$LIBRARY"
  chmod 600 "$LIBRARY"
  refused 'SlurmUser cannot read it: Permission denied'
  refused 'SlurmUser cannot read it' as_user user1
  chown slurm "$LIBRARY"
  run -0 iogate check
  run -0 as_user user1 iogate check
  [[ $output == *"warning  $LIBRARY was not loaded, because you may not read it"* ]]
  rm "$LIBRARY"
  refused 'No such file'
  mkfifo "$LIBRARY"
  refused 'it is not a file'
}

@test "check looks for the select wrapper's library in the folder above it" {
  own_plugins select
  cluster_unset JobSubmitPlugins
  run -0 iogate check
  mv "$LIBRARY" plugins/select
  refused 'No such file'
}

@test "check refuses a damaged library" {
  own_plugins
  for size in 10 5000 $(($(stat -c %s good.so) / 2)) -1; do
    head -c "$size" good.so >"$LIBRARY"
    refused 'cut short'
  done
  : >"$LIBRARY"
  refused 'not an ELF file'
  # The loader only warns of a wrong ELF version.
  edit_library '1s/^\(.ELF..\)./\19/'
  refused 'ELF file version'
}

@test "check refuses a library that lacks a dependency, a symbol or its hooks" {
  own_plugins
  edit_library 's/libjansson\.so/libjanssox.so/g'
  refused libjanssox.so
  edit_library 's/deadline_ok/deadline_ox/g'
  refused 'undefined symbol: deadline_ox'
  edit_library 's/iogate_hooks/iogate_hookx/'
  refused 'does not export iogate_hooks'
}

@test "check refuses a library that crashes as it loads" {
  own_plugins
  c++ -x c++ -shared -fPIC -o "$LIBRARY" - <<<'#include <cstdlib>
    int iogate_hooks = (std::abort(), 0);'
  refused 'it crashes slurmctld: Aborted'
}

@test "check refuses a library built for another Slurm release" {
  own_plugins
  edit_library 's/\(iogate plugin for Slurm \)../\117/g'
  refused 'is built for Slurm 17.'
}

@test "check does not call the library ok on a host with no slurmctld" {
  own_plugins
  # shellcheck disable=SC2016
  run -0 unshare --mount bash -c 'type -ap slurmctld | xargs -n 1 mount --bind /dev/null && iogate check'
  [[ $output == *"warning  $LIBRARY was not loaded, because this host has no slurmctld"* ]]
}

@test "check refuses what Slurm refuses, and sees a line that undoes an earlier one" {
  cluster_create --iogate 'StorageName=se1 Slots=8'
  cp "$SLURM_CONF" good.conf
  echo 'SchedulerParameters=bf_continue, iogate_mode=observe' >>"$SLURM_CONF"
  run -1 iogate check --offline
  [[ $output == *'Slurm refuses'* ]]

  echo SchedulerParameters=bf_continue >later.conf
  printf '%s\n' JobSubmitPlugins=lua "$(<good.conf)" SchedulerParameters=iogate_mode=observe \
    "Include $PWD/later.conf" >"$SLURM_CONF"
  run -0 iogate check --offline
  grep '^warning .*later.conf.*iogate_mode=observe no longer applies' <<<"$output"
  grep '^warning .*lua no longer applies' <<<"$output"
}

@test "missing plugins are an error on a controller that has a backup" {
  cluster_create --iogate 'StorageName=se1 Slots=8'
  sed -i -e "/^PluginDir=/s|$(cluster_plugins):||" -e '/^SlurmctldHost=/a SlurmctldHost=spare(127.0.0.2)' "$SLURM_CONF"
  run -1 iogate check --offline
  grep '^error .*job_submit_iogate' <<<"$output"
}

@test "under another AuthType with no munged, all say what JobService lacks, and no transfer waits" {
  cluster_create --iogate JobService=127.0.0.1:7700 --iogate 'StorageName=se1 Mount=/'
  cluster_set AuthType=auth/slurm
  cure='JobService needs MUNGE, which AuthType=auth/slurm does not bring. Run munged'
  run -1 iogate check
  [[ $output == *"error    $cure"* ]]
  run -0 timeout 20 iogate transfer -- echo copied
  [[ $output == *"$cure"*copied ]]
  daemon_start monitor iogate monitor
  wait_until logged monitor "$cure"
  refute logged monitor listening
}

@test "check follows the includes of plugstack.conf, and reads selectors offline" {
  cluster_create --iogate JobService=127.0.0.1:7700 \
    --iogate "StorageName=se1 Slots=8 Mount=/ Monitor=metrics Url=file:///none LoadMetric='sum(a)'"
  mkdir "$CLUSTER_DIR/plugstack.d"
  echo "include $CLUSTER_DIR/plugstack.d/*.conf" >"$CLUSTER_DIR/plugstack.conf"
  echo 'optional spank_iogate.so service=127.0.0.1:7701' >"$CLUSTER_DIR/plugstack.d/io.conf"
  run -1 iogate check --offline
  [[ $output == *'service=127.0.0.1:7701 is not JobService'* ]]
  [[ $output == *"error    se1 monitor: in 'sum(a)'"* ]]
}

@test "an option that takes a number refuses nan" {
  run -2 timeout 10 iogate status --watch --interval nan
  [[ $output == *'must be a finite number'* ]]
}
