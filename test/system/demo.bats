# iogate demo. It makes a cluster of its own, so these tests start none.
load helpers

no_daemons() { ! pgrep '^(slurm|munged|xrootd|xrdcp|nginx|curl|iogate)' >/dev/null; }

@test "the demo passes every part and leaves nothing behind" {
  iogate demo --json >summary 2>"$CLUSTER_DIR/log/demo.log" || { cat summary; false; }
  jq -e '.ok and (.checks | map(.part) | unique | length == 9)' summary
  jq -e '.checks[0].part == "untagged"' summary
  logged demo 'PENDING, iogate: cache '
  logged demo 'PENDING, iogate: se1 load'
  wait_until no_daemons
  [ -z "$(ss -Hltn)" ]
}

@test "the demo fails when the gate holds nothing" {
  run -1 iogate demo --observe resource
  [[ $output == *"FAILED  resource: during its overload 2 of 2 jobs that need it ran"* ]]
}

@test "Ctrl-C ends the demo and its cluster" {
  # shellcheck disable=SC2016
  daemon_start demo env --default-signal bash -c 'trap : INT; iogate demo; echo "status $?"'
  wait_until pgrep -x curl
  daemon_signal demo INT
  wait_until logged demo 'status 130'
  wait_until no_daemons
}

@test "the cluster does not outlive a demo that is killed" {
  daemon_start demo iogate demo
  wait_until logged demo 'A storm'
  refute no_daemons
  kill -KILL "$(daemon_pid demo)"
  wait_until no_daemons
}

@test "--keep leaves the cluster up for the user's own jobs" {
  run -0 iogate demo none --keep <<<"sbatch -W --comment=IOWeight=0.5 --wrap 'echo w=\$IOGATE_WEIGHT'
    cat slurm-*.out"
  [[ $output == *w=0.5* ]]
  wait_until no_daemons
}

@test "the demo says why it cannot run" {
  run -2 iogate demo gates
  [[ $output == *"no part 'gates'"* ]]
  run -1 as_user user1 iogate demo
  [[ $output == *"needs root"* ]]
}
