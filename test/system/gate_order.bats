#!/usr/bin/env bats
# setups: bb select

load gate_helpers

# Slurm's own start times, in whole seconds, which no delay in launching a job can blur.
granted() { SLURM_TIME_FORMAT=%s squeue -h -t all -o '%j %S' | awk -v n="^($1)\$" '$1 ~ n && $2 + 0 { print $2 }' | sort -n; }

# spaced COUNT SECONDS LABELS: no more than COUNT of the jobs started within any SECONDS.
spaced() {
  granted "$3" | awk -v count="$1" -v span="$2" '{ at[NR] = $1 }
    NR > count && $1 - at[NR - count] < span { print "too close at start " NR; exit 1 }'
}

@test "starts on one file are paced across users, arrays and spellings, and others fill the gaps" {
  gate_start 'Slots=100 Pace=1 Root=root://door//pnfs/site' 0.7 \
    --sched iogate_same_file=2,iogate_same_file_window=3
  AS=user1 job hot 600 'IOWeight=1; InputData="lfn:/vo/hot.root"' --array=1-3
  AS=user2 job hot 600 'IOWeight=0; InputData="/vo//hot.root"'
  AS=user2 job hot 600 'InputData={"/vo/other.root", "root://DOOR:1094//pnfs/site/vo/hot.root?t=1"}'
  last=$(AS=user3 job hot 600 'IOWeight=0.5; InputData={"LFN:/vo/./hot.root"}')
  for n in 1 2 3 4; do job cold 600 "IOWeight=1; InputData=\"/vo/cold$n.root\""; done
  wait_until figures_match "$last" '^iogate: se1 file /vo/hot.root: 2 starts per 3 s$'
  wait_until started 10 'hot|cold'
  spaced 2 3 hot
  is "$(granted cold | tail -n 1) < $(granted hot | tail -n 1)"
  # The pacing is of starts: all of them run together.
  [[ $(peak hot) == 6 ]]
}

@test "with no limit set, starts on one file are evenly spaced" {
  gate_start Slots=100 0.7 --sched iogate_same_file_window=6
  job hot 600 'InputData="/vo/hot.root"' --array=1-6
  last=$(job hot 600 'InputData="/vo/hot.root"')
  wait_until figures_match "$last" '^iogate: se1 file /vo/hot.root: 6 starts per 6 s$'
  wait_until started 7 hot
  spaced 2 0.9 hot
  spaced 6 4.9 hot
}

@test "the window of a file outlasts a restart, also for jobs that have ended" {
  gate_start Slots=100 0.7 --sched iogate_same_file=2,iogate_same_file_window=12
  job hot 0 'InputData="/vo/hot.root"'
  jobs_of 2 hot 600 'InputData="/vo/hot.root"'
  wait_until started 2 'hot.?'
  wait_until ended 1 hot
  ctld_restart
  wait_until started 3 'hot.?'
  spaced 2 12 'hot.?'
}

@test "iogate_same_file_running caps a file's jobs for their whole life" {
  gate_start Slots=100 0.7 --sched iogate_same_file=0,iogate_same_file_running=2
  job hot 1 'InputData="/vo/hot.root"' --array=1-6
  wait_until ended 6 hot
  [[ $(peak hot) == 2 ]]
}

@test "one user's burst of jobs that name no file is staggered, and another user's is not behind it" {
  gate_start 'Slots=100 Pace=1' 0.7 --sched iogate_burst=2,iogate_same_file_window=4
  burst=$(AS=user1 job burst 600 IOWeight=1 --array=1-5)
  AS=user2 job other 600 IOWeight=1 --array=1-2
  wait_until reason_matches "$burst" "iogate: se1 user's burst: 2 starts per 4 s"
  wait_until started 7 'burst|other'
  is "$(granted burst | tail -n 1) - $(granted burst | head -n 1) >= 6"
  is "$(granted other | tail -n 1) < $(granted burst | tail -n 1)"
}

@test "with SameFile=leader one job goes ahead and the rest follow together" {
  gate_start 'Slots=100 Pace=1 SameFile=leader LeaderTime=4' 0.7 \
    --sched iogate_same_file=1,iogate_same_file_window=600
  job hot 600 'IOWeight=1; InputData="/vo/hot.root"' --array=1-6
  wait_until started 6 hot
  mapfile -t at < <(granted hot)
  is "${at[1]} - ${at[0]} >= 4 && ${at[5]} - ${at[1]} < 4"
}

@test "the files of held jobs are prestaged once each" {
  install -m 666 /dev/null staged
  # shellcheck disable=SC2016
  printf '#!/bin/sh\necho "$1" >>%s/staged\n' "$PWD" | install -m 755 /dev/stdin stage
  gate_start "Slots=8 PrestageCommand=$PWD/stage" 1.5
  jobs_of 3 io 600 'IOWeight=1; InputData={"/vo/a.root", "lfn:/vo/b;touch pwned"}'
  staged_are() { [[ $(sort staged) == $'/vo/a.root\n/vo/b;touch pwned' ]]; }
  wait_until staged_are
  stays 2 staged_are
}

@test "a VO's share binds only under contention, and goes by its group, not its word" {
  gate_start 'Slots=4 Shares=vo1:25,vo2:75' 0.7
  AS=user1 jobs_of 8 one 600 'IOWeight=1; VirtualOrganisation="vo2"'
  wait_until started 4 'one.'
  AS=user2 job two 600 IOWeight=1 --array=1-8
  wait_until started 3 two
  wait_until se_is se1 '.held == 9'
  finish one1 one2 one3 one4
  wait_until started 8 'one.|two'
  stays 1 started 3 two
  figures_match "$(squeue -h -n one8 -o %i)" 'iogate: se1 VO share 1 \+ 1 > 1'
  scancel -n two
  wait_until started 8 'one.'
}

@test "a job needs room in every resource that it names" {
  gate_start Slots=8 0.7 --iogate "ResourceName=mds Tag=MetadataWeight Slots=1 $(load_source mds)"
  load_set mds 1.2
  wait_until se_is mds '.state == "overloaded"'
  both=$(job both 600 'IOWeight=1; MetadataWeight=1')
  job meta 600 'metadataweight=0.5'
  job data 600 IOWeight=1
  wait_until started 1 data
  wait_until figures_match "$both" '^iogate: mds load 1.20'
  run ! job bad 1 MetadataWeight=3
  load_set mds 0.7
  wait_until started 1 both
  stays 1 started 0 meta
  finish both
  wait_until started 1 meta
}
