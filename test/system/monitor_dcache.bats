#!/usr/bin/env bats
# Monitor=dcache against replies in dCache's format.

load helpers
load monitor

SOURCE='Monitor=dcache Url=http://localhost:8080/queues'

# collected AGE ACTIVE QUEUED: one pool, whose figures were collected AGE seconds before each request.
collected() {
  put reply "{\"costDataForPools\": {\"pool1\": {
    \"mover\": {\"active\": $(($2 + 1)), \"queued\": $3, \"maxActive\": 120},
    \"extendedMoverHash\": {\"webdav.tls\": {\"active\": $2, \"queued\": $3, \"maxActive\": 20},
      \"xrootd\": {\"active\": 1, \"queued\": 0, \"maxActive\": 100}}}}}"
  put queues.sh "LC_ALL=C date -ud '$1 seconds ago' '+HTTP/1.0 200 OK%nLast-Modified: %a, %d %b %Y %T GMT%n' |
    sed 's/\$/\r/'" 'cat reply'
}

@test "the fullest queue sets the load, which stays known between dCache's collections" {
  collected 59 20 5
  web_start 8080
  configure "StorageName=se1 Slots=1 $SOURCE" "StorageName=quick Slots=1 $SOURCE RenewedEvery=5"
  monitor_start
  wait_until entry se1 '.load == 1.25 and .streams == 21 and .problem == ""'
  wait_until unknown quick stale
  collected 119 10 0
  wait_until reads se1 0.5
  collected 160 10 0
  wait_until unknown se1 'stale.*limit is 150 s'
}

@test "starts are paced to dCache's collections" {
  collected 30 0 0
  web_start 8080
  cluster_start --iogate "StorageName=se1 Default=yes Slots=16 $SOURCE"
  monitor_start
  wait_until reads se1 0.01
  wait_until logged slurmctld 'se1 is underused'
  submit --array=1-12 --comment=IOWeight=1 --wrap 'sleep 600'
  # A quarter of the budget may start in each minute: four jobs at once, then one every 15 seconds.
  few_run() { (($(count_jobs -t running) <= 6)); }
  wait_until jobs_number 4 -t running
  stays 8 few_run
  gate_set "StorageName=se1 Default=yes Slots=16 $SOURCE RenewedEvery=0 MaxAge=60"
  ctld_reconfigure
  wait_until -t 30 jobs_number 12 -t running
}

@test "a queue that no pool has gives a warning" {
  collected 0 20 200
  web_start 8080
  configure "StorageName=typo Slots=1 $SOURCE Queues=webdav,xrootd" \
    "StorageName=right Slots=1 $SOURCE Queues=webdav.tls,xrootd"
  warning='Queues names webdav, which no pool has; they have webdav.tls, xrootd'
  run iogate check
  grep "^warning.*typo monitor: $warning" <<<"$output"
  refute grep '^warning.*right' <<<"$output"
  monitor_start
  wait_until reads right 11
  wait_until logged monitor "typo: .*load 0.01.*warning: $warning"
}
