# shellcheck shell=bash disable=SC2154
# The part of the demo in which nothing is tagged or described. It uses parts.sh and cache.sh.

UNGATED_SECONDS=9
GATED_SECONDS=32

# submit_storm NAME TASKS: each task makes 80 reads among five files of its own.
submit_storm() {
  job user3 "$1" '' "shuf -r -n 80 -i 1-5 | sed s,^,http://$CACHE_HOST/\$SLURM_JOB_ID/, |
    xargs curl -fsS --fail-early" --array="1-$2"
  await at_least 1 "$1" R,CG,CD,F
}

# watch_storm NAME SECONDS: prints a live table for so long.
watch_storm() {
  local began=$SECONDS rate time hits
  echo '  time   runs   done  reads/s  ms a read   hits'
  while sleep 2 && ((SECONDS - began <= $2)); do
    read -r rate time hits < <(cache_reads_since $((EPOCHSECONDS - 2)))
    printf '%5ds %6d %6d %8d %10d %5d%%\n' $((SECONDS - began)) "$(count "$1" R)" "$(count "$1" CD)" \
      "$rate" "$time" "$hits"
  done
}

# Sets bare_rate, bare_time and bare_hits.
storm_without_iogate() {
  note "first iogate does not know of the cache, and Slurm fills every CPU"
  submit_storm bare "$tasks"
  local since=$EPOCHSECONDS
  watch_storm bare "$UNGATED_SECONDS"
  read -r bare_rate bare_time bare_hits < <(cache_reads_since "$since")
  clear_queue
}

# Sets rate, time, hits, scouts and cpu.
storm_with_iogate() {
  local since
  note "now iogate.conf gets its last two lines; the others only keep the demo private and quick"
  start_measuring "StorageName=cache Hosts=$CACHE_HOST"
  show_configuration
  note "the same array comes again, and $cpu_jobs untagged CPU-bound jobs queue behind it"
  submit_storm skim "$tasks"
  read -r scouts since < <(start_times skim | uniq -c) || scouts=0 since=$EPOCHSECONDS
  job user3 fit '' 'head -c 20M /dev/zero | sha256sum; sleep 2' --array="1-$cpu_jobs"
  show_reason skim
  watch_storm skim "$GATED_SECONDS"
  read -r rate time hits < <(cache_reads_since "$since")
  cpu=$(count fit R,CG,CD)
  show_reason skim
  note "iogate status says:"
  iogate status
  note "iogate top says:"
  iogate top --limit 4
}

part_untagged() {
  local tasks=200 cpu_jobs=8 bare_rate bare_time bare_hits rate time hits scouts cpu failed
  heading "A storm: $tasks untagged jobs, and storage of which iogate is told only the address"
  cache_start 32 40 50
  note "nginx caches a slow origin. It holds the files of about six jobs, and thrashes with more"
  storm_without_iogate
  storm_with_iogate
  failed=$(count skim F)
  verdict "2 * time <= bare_time && hits > bare_hits" \
    "a read took $time ms with iogate and $bare_time ms without; $hits% and $bare_hits% came from the cache"
  verdict "4 * rate >= 5 * bare_rate && failed == 0" \
    "the jobs made $rate reads a second with iogate and $bare_rate without; $failed failed"
  verdict "scouts > 0 && scouts <= 8" "$scouts of the $tasks unknown jobs started first, to be measured"
  verdict "cpu == cpu_jobs" "meanwhile $cpu of the same user's $cpu_jobs CPU-bound jobs started"
  clear_queue
  daemon_stop cache
  stop_measuring
}
