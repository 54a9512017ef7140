# shellcheck shell=bash disable=SC2154
# The part of the demo in which nobody tags. It uses the helpers of parts.sh.

OPTIMUM=8

# measure_jobs SE_KEYS: turns on the job service, and has the nodes measure their jobs.
measure_jobs() {
  cp "$CLUSTER_DIR/iogate.conf" "$CLUSTER_DIR/iogate.conf.before"
  gate_set JobService=127.0.0.1:7700 "StorageName=se1 Default=yes Slots=$OPTIMUM Pace=0.5 \
Monitor=xrootd Url=root://localhost:1094 OptimalStreams=$OPTIMUM Hosts=localhost:1094 $1"
  echo "optional $(cluster_plugins)/spank_iogate.so service=127.0.0.1:7700" >"$CLUSTER_DIR/plugstack.conf"
  ctld_reconfigure
  await_port monitor 'sport = :7700'
}

stop_measuring() {
  rm "$CLUSTER_DIR/plugstack.conf"
  mv "$CLUSTER_DIR/iogate.conf.before" "$CLUSTER_DIR/iogate.conf"
  ctld_reconfigure
}

readers_in_top() {
  iogate top --json | jq '[.jobs[] | select(.name == "skim" and .storage == "se1" and .streams > 0.5)] | length'
}
top_names_readers() { (($(readers_in_top) > OPTIMUM)); }

# Prints the load as a percentage of the optimum.
load_percent() { resource se1 '(.load // 0) * 100 | round'; }

# Follows the load while the array's tasks wait, after its first wave.
watch_array() {
  local end=$((SECONDS + 90)) load
  while at_least 1 skim PD && ((SECONDS < end)); do
    gate_row
    load=$(load_percent)
    sum=$((sum + load)) samples=$((samples + 1)) highest=$((load > highest ? load : highest))
    sleep 0.5
  done
}

is_near_optimum() { (($(load_percent) <= 115)); }

part_untagged() {
  local tasks=56 cpu_jobs=8 peak named cpu sum=0 samples=0 highest=0
  # shellcheck disable=SC2034
  local io_name=skim cpu_name=fit next_row=0 began=$SECONDS
  heading "No tags: an array overloads se1, iogate top names it, and the gate reins it in"
  measure_jobs Brake=no
  truncate -s 10M "$CLUSTER_DIR/data/sample"
  note "an untagged array of $tasks tasks copies from se1, and $cpu_jobs untagged CPU-bound jobs follow"
  job user3 skim '' 'xrdcp -s -f root://localhost//sample /dev/null' --array="1-$tasks"
  job user3 fit '' 'head -c 20M /dev/zero | sha256sum; sleep 2' --array="1-$cpu_jobs"
  await top_names_readers
  await state_is se1 overloaded
  named=$(readers_in_top) peak=$(load_percent)
  note "iogate top says:"
  iogate top --limit 4
  show_reason skim
  echo '  time   load  state        IO runs IO waits  IO done CPU starts'
  await gate_shows at_least 16 skim CD
  await gate_shows is_near_optimum
  watch_array
  cpu=$(count fit R,CG,CD)
  await gate_shows finished skim

  local mean=$((sum / (samples > 0 ? samples : 1)))
  verdict "peak >= 110 && named > OPTIMUM" \
    "the first wave drove the load to $peak% of the optimum, and iogate top named $named of its tasks"
  verdict "mean >= 50 && highest <= 140" \
    "for the rest of the array the load was $mean% on average, and at most $highest%"
  verdict "cpu == cpu_jobs" "meanwhile $cpu of the same user's $cpu_jobs CPU-bound jobs started"
  stop_measuring
}
