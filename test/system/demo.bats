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

@test "on the kept cluster, a storm's user is seen, limited, and found afterwards" {
  run -0 iogate demo none --keep <<'END'
set -e
read='xrdcp -fs root://localhost:1094//sample /dev/null'
storm=$(as_user user3 sbatch --parsable -J storm -a 1-100 -o /dev/null --wrap "$read; $read")
says() { "${@:2}" | grep -Eq "$1"; }
wait_until says '^user3 +[0-9]+ +se1' iogate top --once --by user
wait_until says '^iogate' squeue -h -u user3 -o %r
as_user user1 sbatch --wait -o /dev/null --wrap "$read"
iogate override se1 --user user3 --slots 2 --reason 'too many readers'
wait_until says 'too many readers' squeue -h -u user3 -o %r
scancel -u user3
wait_until says 'on se1: read [0-9.]+ [MG]B' as_user user3 iogate explain "$storm"
wait_until says '"user1"' iogate top --since 5m --by user --json
iogate top --since 5m --by user --json | jq -c '[.. | .user? // empty]'
END
  [[ $output == *'["user3","user1"]'* ]]
  wait_until no_daemons
}

@test "the demo says why it cannot run" {
  run -2 iogate demo gates
  [[ $output == *"no part 'gates'"* ]]
  run -1 as_user user1 iogate demo
  [[ $output == *"needs root"* ]]
}
