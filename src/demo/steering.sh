# shellcheck shell=bash disable=SC2154
# The parts of the demo that act on running jobs. They use the helpers of parts.sh.

OPTIMUM=8

# measure_jobs SE_KEYS: has the nodes measure their jobs on se1.
measure_jobs() {
  start_measuring "StorageName=se1 Default=yes Slots=$OPTIMUM Pace=0.5 \
Monitor=xrootd Url=root://localhost:1094 OptimalStreams=$OPTIMUM Hosts=localhost:1094 $1"
}

top_has() { iogate top --json | jq -e "any(.jobs[]; $1)" >/dev/null; }

part_transfer() {
  local tasks=16 waiting most copied
  heading "Transfer slots: $tasks jobs start at once, and $OPTIMUM at a time copy their input"
  measure_jobs Brake=no
  truncate -s 8M "$CLUSTER_DIR/data/input"
  cat >stage-in <<'END'
#!/bin/bash
echo "$EPOCHREALTIME 1" >>copies
xrdcp -s -f root://localhost//input /dev/null && echo "$EPOCHREALTIME -1" >>copies
END
  chmod +x stage-in
  install -m 666 /dev/null copies
  note "each is tagged as CPU-bound, so the gate lets it start, and runs: iogate transfer -- ./stage-in"
  job user2 staged IOWeight=0 'iogate transfer -- ./stage-in' --array="1-$tasks"
  await top_has '.state == "waiting"'
  waiting=$(iogate top --json | jq '[.jobs[] | select(.state == "waiting")] | length')
  note "iogate top says:"
  iogate top | sed -n '1,3{p;d}; /waiting/{p;q}'
  await finished staged
  most=$(sort -n copies | awk '{ now += $2; if (now > most) most = now } END { print most + 0 }')
  copied=$(count staged CD)
  verdict "copied == tasks && most <= OPTIMUM && waiting > 0" \
    "$copied of $tasks jobs copied their input, at most $most at once (budget $OPTIMUM) while $waiting waited"
  stop_measuring
}

paused_in_audit() {
  iogate audit --jobs --json | jq '[.jobs[] | select(.name == "reader" and .paused_seconds > 0)] | length'
}
audit_names_paused() { (($(paused_in_audit) > 0)); }

part_brake() {
  local tasks=16 lock paused intact
  heading "The brake: $tasks untagged jobs overload se1, and are paused in turns"
  if ! $has_cgroups; then
    note "left out: a private cluster needs the cpu controller, from cgroup v1 or from systemd"
    return
  fi
  measure_jobs Brake=yes
  head -c 16M /dev/urandom >"$CLUSTER_DIR/data/random"
  note "they do no IO at first, so the gate lets them all start"
  exec {lock}>begin
  flock "$lock"
  job user1 reader '' "flock -s begin true
    xrdcp -s root://localhost//random - | cmp - $CLUSTER_DIR/data/random" --array="1-$tasks"
  await at_least "$tasks" reader R
  note "now they all read at once"
  exec {lock}>&-
  await top_has '.paused_seconds > 1'
  note "iogate top says:"
  iogate top
  wait_until -t 90 finished reader 2>/dev/null || true
  await audit_names_paused
  paused=$(paused_in_audit) intact=$(count reader CD)
  verdict "paused > 0 && intact == tasks" \
    "$paused jobs were paused, and $intact of $tasks read their file whole and unchanged"
  stop_measuring
}
