#!/usr/bin/env bats
# The job service, with a real munged: whom it hears, what it refuses, and what iogate top shows.

load helpers
load measuring
load monitor
load job_service

# With a long interval, one report stands for the whole test.
CONFIG='JobService=ctl1:7700
  PollInterval=20
  StaleAfter=60
  StorageName=se1 Slots=8 Mount=/data Hosts=ctl2:1094'

service_alone() {
  cluster_create --iogate "$CONFIG" "$@"
  munge_start
  service_start
}

@test "top names jobs, users and accounts, heaviest first, and keeps to PrivateData" {
  cluster_start --iogate "$CONFIG"
  service_start
  light=$(as_user user1 sbatch --parsable -o /dev/null -A one -c 4 --comment=IOWeight=0.9 --wrap 'sleep 600')
  heavy=$(as_user user2 sbatch --parsable -o /dev/null -A two -a 3 -J $'a\e[2Jb' --wrap 'sleep 600')
  wait_until jobs_number 2 -t running
  enter root report
  step "$light" user1 20 1
  step "$heavy" user2 20 3 '"unknown": 1'
  step 999 user1 20 2 '"last": true'
  hears '.interval == 20 and .storage == [{name: "se1", mounts: ["/data"], hosts: ["ctl2:1094"], default: true}]'
  hears '.type == "received"'

  as_user user3 iogate top --json >all
  jq -e "[.jobs[].job_id] == [\"${heavy}_3\", \"999\", \"$light\"]" all
  jq -e '.jobs[0] | .user == "user2" and .storage == "se1" and .state == "moving" and .streams == 3
    and .read_bytes_per_second == 3e6 and .write_bytes_per_second == 0 and .wait_share == 0.5
    and .declared_weight == null and .measured_weight == 1' all
  jq -e '.jobs[2] | .declared_weight == 0.9 and .measured_weight == 0.25' all
  top_shows '[.users[] | [.user, .jobs, .streams]] == [["user1", 2, 3], ["user2", 1, 3]]' --by user
  top_shows '[.accounts[].account] == ["two"]' --by account --limit 1 --storage SE1
  run -1 iogate top --storage se9
  run -2 iogate top --by node
  iogate top | cat >piped
  grep -E "^${heavy}_3 +user2 +se1 +3.0M +0 +0 +3.0 +50% +- +1.00 +moving +- +a\?\[2Jb$" piped
  refute grep $'\e' piped

  daemon_start terminal script -qfc 'stty rows 5 cols 30; iogate top --interval 0.1' screen
  redrawn() { (($(grep -c 'and 1 more' screen) >= 2)); }
  wait_until redrawn
  refute grep MEASURED screen
  daemon_stop terminal KILL

  cluster_set PrivateData=jobs
  sees() { as_user "$1" iogate top --json | jq -e "[.jobs[].user] == $2" >/dev/null; }
  wait_until sees user3 '[]'
  sees user2 '["user2"]'
  sees slurm '["user2", "user1", "user1"]'
  # A host with no iogate.conf has the address from the job, but root never takes it from there.
  mkdir bare && cp "$SLURM_CONF" bare
  export SLURM_CONF=$PWD/bare/slurm.conf IOGATE_SERVICE=ctl1:7700
  sees user2 '["user2"]'
  run -1 iogate top
  [[ $output == *'no job service is known'* ]]
}

@test "nodes report to the monitors of both controllers, and top asks the one that lives" {
  local both=ctl1:7700,ctl2:7700
  cluster_create --nodes 1 --iogate "JobService=$both
    StorageName=se1 Slots=8 Hosts=localhost:1094
    RuleName=here WorkDir=$PWD IOWeight=0.05"
  plug_in "service=$both"
  cluster_boot
  xrootd_start 1m
  truncate -s 1G "$CLUSTER_DIR/data/file"
  service_start
  sed "s|^StateDir=.*|StateDir=$PWD/backup|" "$CLUSTER_DIR/iogate.conf" >backup.conf
  daemon_start backup iogate monitor --config backup.conf
  await_port backup 'src 127.0.0.2:7700'
  job=$(as_user user1 sbatch --parsable -o /dev/null --wrap 'xrdcp -s root://localhost//file - >/dev/null')

  gate_sees() { as_user slurm jq -e ".jobs[0] | .[0] == $job and .[5] > 0.5" "$1/jobs.json" >/dev/null; }
  named=".jobs[0] | .job_id == \"$job\" and .user == \"user1\" and .storage == \"se1\"
    and .read_bytes_per_second > 0 and .declared_weight == 0.05 and .measured_weight > 0.5"
  wait_until gate_sees "$STATE"
  wait_until gate_sees backup
  monitor_kill
  wait_until top_shows "$named"

  monitor_start
  daemon_stop backup KILL
  wait_until top_shows "$named"
  scancel "$job"
  wait_until top_shows '.jobs == []'
}

@test "the gate's file is for SlurmUser alone, and forgets a step that falls silent" {
  service_alone --iogate PollInterval=2 --iogate Listen=9477
  enter slurm report
  step 41 user1 2 3
  gate_reads() { as_user slurm jq -e "$1" "$STATE/jobs.json" >/dev/null 2>&1; }
  wait_until gate_reads '.version == 1 and .storage[0].name == "se1" and (.jobs[0] | [.[0, 4, 5]]) == [41, 0, 3]'
  wait_until exports 'iogate_measured_streams{resource="se1"} 3'
  exports 'iogate_job_service_steps 1'
  [[ $(stat -c %a "$STATE/jobs.json") == 640 ]]
  refute as_user user1 cat "$STATE/jobs.json"

  hears '.interval == 2'
  # In one step, or the service might announce half of the change.
  sed -i 's/^PollInterval=.*/PollInterval=0.5/; s|Mount=/data|Mount=/other|' "$CLUSTER_DIR/iogate.conf"
  hears '.interval == 0.5 and .storage[0].mounts == ["/other"]'
  wait_until gate_reads '.jobs == []'
  sed -i /JobService/d "$CLUSTER_DIR/iogate.conf"
  wait_until refute listening 7700
  wait_until test ! -e "$STATE/jobs.json"
}

@test "a credential counts for one purpose, receiver and connection, and users cannot report" {
  service_alone
  greet user1 report
  refused 'only root and SlurmUser'
  greet iogate report
  refused 'only root and SlurmUser'

  greet user1 list
  welcome=$(hear | jq -r .credential)
  refute as_user user2 unmunge -S "$CLUSTER_DIR/munge/socket" <<<"$welcome"
  step 41 user1 20 3
  refused "not for this connection's purpose"

  dial
  step 41 user1 20 3
  refused "not for this connection's purpose"
  earlier=$NONCE
  dial
  hello report 127.0.0.1:7700 "$(sign root client report 127.0.0.1:7700 "$earlier")"
  refused 'another purpose or connection'
  dial
  hello report 127.0.0.1:7700 "$(sign root client list 127.0.0.1:7700 "$NONCE")"
  refused 'another purpose or connection'
  dial
  hello report 127.0.0.1:7700 "$(sign root service report 127.0.0.1:7700 "$NONCE")"
  refused 'another purpose or connection'
  dial
  hello report 127.0.0.2:7700 "$(sign root client report 127.0.0.2:7700 "$NONCE")"
  refused 'is for 127.0.0.2:7700'
  dial
  hello report 127.0.0.1:7700 "$(munge -n -S "$CLUSTER_DIR/munge/socket")"
  refused 'another purpose or connection'
  dial
  hello report 127.0.0.1:7700 MUNGE:made-up:
  refused MUNGE
  top_shows '.jobs == []'
}

@test "clients trust a service that runs as root, SlurmUser or MonitorUser, and no other" {
  cluster_create --iogate "$CONFIG" --iogate "StateDir=$PWD/state"
  munge_start
  daemon_start monitor setpriv --reuid user1 --regid vo1 --clear-groups iogate monitor
  await_port monitor 'sport = :7700'
  run -1 iogate top
  [[ $output == *'not root, SlurmUser or the monitor'* ]]
  logged monitor 'no client will trust'
  iogate check | grep 'warning .*job service at ctl1:7700: it runs as user'
  gate_set MonitorUser=user1
  iogate check | grep 'ok .*job service at ctl1:7700'
  monitor_stop

  # This one claims to be root, gets a credential that it cannot read, and signs as it can.
  cat >impostor <<END
#!/bin/bash
source "$IOGATE_SOURCE/src/demo/cluster.sh"; source "$IOGATE_SOURCE/test/system/job_service.bash"
PEER=1 say '"type": "challenge", "nonce": "s", "uid": 0'
PEER=0 hear >hello
welcome=\$(sign user2 service list 127.0.0.1:7700 s "\$(jq -r .nonce hello)")
PEER=1 say '"type": "welcome", "credential": "'"\$welcome"'"'
END
  daemon_start impostor socat TCP-LISTEN:7700,bind=127.0.0.1,fork,reuseaddr 'EXEC:bash impostor'
  await_port impostor 'sport = :7700'
  run -1 iogate top
  [[ $output == *"claims to run as user 0, but runs as user $(id -u user2)"* ]]
  jq -r .credential hello >credential
  refute as_user user2 unmunge -S "$CLUSTER_DIR/munge/socket" -i credential
  unmunge -S "$CLUSTER_DIR/munge/socket" -i credential | grep -F '["client", "list", "127.0.0.1:7700", "s"'
}

@test "bad, greedy and silent clients are refused, and the others are still served" {
  ulimit -n 1024
  service_alone
  dial
  printf 'GET ' >&"$PEER"
  refused 'over the limit of 4096'
  dial
  frame '{"version": 2, "type": "hello"}' >&"$PEER"
  refused 'version 2 is not supported'
  greet root teleport
  refused "does not serve 'teleport'"

  # Each request is sent after the answer to the last, as fast as the shell can.
  enter user1 list
  flood() (
    local request answer
    request=$(printf '%-64s' '{"version": 1, "type": "list"}')
    trap - DEBUG
    for _ in {1..5000}; do
      printf '\0\0\0\x40%s' "$request" >&"$PEER"
      read -r -d '}' -u "$PEER" answer
      [[ $answer == *'"end"'* ]] || break
    done
    echo "$answer"
  )
  flood | grep 'too many requests'
  as_user user2 iogate top

  # shellcheck disable=SC2016
  daemon_start silent bash -c 'for _ in {1..700}; do exec {fd}<>/dev/tcp/127.0.0.1/7700; done
    touch all-open; sleep 600'
  wait_until test -e all-open
  as_user user2 iogate top
  logged monitor 'too many clients are silent'
}

@test "a munged that hangs or is gone stops no reading, and the service recovers" {
  service_alone --iogate PollInterval=0.25 --iogate "StorageName=se1 Slots=8 $(load_source se1)"
  dial
  credential=$(sign root client list 127.0.0.1:7700 "$NONCE")
  daemon_signal munged STOP
  hello list 127.0.0.1:7700 "$credential"
  load_set se1 0.7
  wait_until reads se1 0.7
  monitor_stop
  logged monitor stopped
  daemon_stop munged
  service_start
  run -1 iogate top
  [[ $output == *MUNGE* ]]
  munge_start
  wait_until top_shows '.jobs == []'
}

@test "check names settings that cannot work together" {
  cluster_create --iogate 'JobService=0.0.0.0:7700
    MonitorUser=nobody-here
    StorageName=se1 Slots=8 Default=yes
    StorageName=se2 Slots=8'
  echo 'optional /usr/lib/iogate/spank_iogate.so service=ctl1:7701' >"$CLUSTER_DIR/plugstack.conf"
  iogate check >found
  grep 'warning .*service=ctl1:7701 is not JobService=0.0.0.0:7700' found
  grep 'warning .*se2 has neither Mount nor Hosts' found
  grep "warning .*se1 has neither .* and no mount's" found
  grep 'warning .*cannot reach JobService' found
  grep 'warning .*no user nobody-here' found
  grep 'warning .*job service at ctl1:7700: Connection refused' found
  sed -i s/:7701// "$CLUSTER_DIR/plugstack.conf"
  run -1 iogate check --offline
  [[ $output == *"'ctl1' is not HOST:PORT"* ]]
}
