# What configure, bootstrap and a wrong set-up give, and the installed help. Nothing here compiles.
load helpers

slurm_tree() {
  mkdir -p slurm/src/slurmctld slurm/slurm
  touch slurm/src/slurmctld/slurmctld.h
  if (($#)); then
    echo "#define SLURM_VERSION_STRING \"$1\"" >slurm/config.h
    touch slurm/slurm/slurm_version.h
  fi
}

configure() {
  cp -rL "$IOGATE_SOURCE"/{configure,build-aux} .
  ./configure "$@"
}

complete_words() {
  # shellcheck source=etc/bash-completion/iogate
  source "$CLUSTER_ROOT/prefix/share/bash-completion/completions/iogate"
  COMP_WORDS=(iogate "$@") COMP_CWORD=$#
  _iogate iogate
  echo "${COMPREPLY[*]}"
}

@test "configure asks for Slurm's source" {
  run -1 configure
  [[ $output == *"Pass --with-slurm-source=DIR"* ]]
  run -1 configure --with-slurm-source=/usr/include
  [[ $output == *"/usr/include is not a Slurm source tree"* ]]
}

@test "configure says how to configure a bare Slurm source" {
  slurm_tree
  run -1 configure --with-slurm-source=slurm
  [[ $output == *"is not configured. Run ./configure in it"* ]]
}

@test "configure refuses the source of another point release" {
  installed=$(slurmd -V | tr -dc 0-9.)
  slurm_tree "${installed}1"
  run -1 configure --with-slurm-source=slurm
  [[ $output == *"source of Slurm ${installed}1, but"*"Slurm $installed."* ]]
}

@test "bootstrap installs nothing beside a self-built Slurm, and asks for its source" {
  command -v apt-get || skip "not Debian"
  mkdir own
  cp "$(command -v slurmctld)" own/
  cp "$IOGATE_SOURCE/bootstrap" .
  PATH=$PWD/own:$PATH run -1 ./bootstrap test
  [[ $output == *"Slurm is not Debian's. Pass --with-slurm-source=DIR"* ]]
  [[ $output != *installing* ]]
}

@test "bootstrap without a known target is bad usage" {
  run -2 "$IOGATE_SOURCE/bootstrap" install
  [[ $output == usage:* ]]
}

@test "bash completes subcommands and their options" {
  [ "$(complete_words dem)" = demo ]
  [ "$(complete_words tag pa)" = parse ]
  [ "$(complete_words tag parse --js)" = --json ]
  [ "$(complete_words demo gate --k)" = --keep ]
}

@test "the manual page has every subcommand" {
  read -ra subcommands <<<"$(complete_words '')"
  [ "${#subcommands[@]}" -ge 10 ]
  for subcommand in "${subcommands[@]}"; do
    zcat -f "$CLUSTER_ROOT"/prefix/share/man/man1/iogate.1* | grep "^.SS iogate $subcommand "
  done
}

@test "the example configuration is valid, with every commented line in use too" {
  example=$CLUSTER_ROOT/prefix/share/doc/iogate/iogate.conf.example
  cluster_create --setup stock
  for script in '' 's/^#([A-Za-z ]*[A-Za-z]=)/\1/'; do
    sed -E "$script; s|^StateDir=.*|StateDir=$CLUSTER_DIR/state|" "$example" \
      >"$CLUSTER_DIR/iogate.conf"
    monitor_start
    wait_until test -e "$CLUSTER_DIR/state/snapshot.json"
    monitor_stop
    rm "$CLUSTER_DIR/state/snapshot.json"
  done
}

@test "commands refuse at once if SLURM_CONF names a missing file" {
  echo 'Executable = "/bin/true";' >job.jdl
  for command in status 'explain 1' release-all check 'submit job.jdl'; do
    # shellcheck disable=SC2086
    SLURM_CONF=$PWD/absent.conf run -1 timeout 40 iogate $command
    [[ $output == *"cannot read"*"$PWD/absent.conf"* ]]
  done
}

@test "check catches a PluginDir with which Slurm would not start" {
  cluster_create --iogate 'StorageName=se1 Slots=8'
  good=$(grep ^PluginDir= "$SLURM_CONF")
  run -0 iogate check
  cluster_set "$good:$PWD/absent"
  run -1 iogate check
  [[ $output == *"Slurm refuses"*"PluginDir: $PWD/absent"* ]]
  cluster_set "PluginDir=$(cluster_plugins)"
  run -1 iogate check
  [[ $output == *"PluginDir lacks Slurm's own plugins; add :${good##*:}"* ]]
}

@test "check warns of a state folder in which slurmctld cannot write" {
  cluster_create --iogate 'StorageName=se1 Slots=8'
  chown user1 "$CLUSTER_DIR/state"
  run -0 iogate check
  [[ $output == *"SlurmUser slurm cannot write in StateDir $CLUSTER_DIR/state"* ]]
  chgrp slurm "$CLUSTER_DIR/state"
  run -0 iogate check
  [[ $output != *"cannot write"* ]]
}

@test "status says that slurmctld needs a restart to load the gate" {
  cluster_start --setup stock --iogate 'StorageName=se1 Slots=8'
  cluster_use bb
  run -1 iogate status
  [[ $output == *"slurmctld has not loaded the gate and may need a restart"* ]]
}
