#!/usr/bin/env bats
# Tags that are given as options of sbatch, srun and salloc.
# shellcheck disable=SC2016

load gate_helpers
load measuring

start() {
  gate_create "$1"
  plug_in
  gate_boot "$2"
}

@test "options tag a job whose comment belongs to another tool" {
  start Slots=8 1.5
  sbatch --help | grep -e --io-weight
  first=$(job option 600 rule_align --io-weight=0.8)
  printf '%s\n' '#!/bin/sh' '#SBATCH --io-tags="IOBound=true; StorageElement=se1"' true >lines.sh
  second=$(submit lines.sh)
  job light 600 rule_count --io-weight=0
  wait_until started 1 light
  wait_until held_number 2
  [[ $(job_field "$first" Comment) == rule_align ]]
  ctld_crash
  ctld_start
  wait_until held_number 2
  # Only the gate knows a job's options, and it answers once it has counted the jobs.
  wait_until explained "$first" '.io_weight == 0.8 and .weight_source == "tag" and .held'
  load_set se1 0.2
  wait_until job_is "$second" COMPLETED
  [[ $(srun --io-weight=0.7 sh -c 'echo $IOGATE_WEIGHT') == 0.7 ]]
  [[ $(salloc -Q --io-tags=CPUWeight=0.75 sh -c 'echo $IOGATE_WEIGHT') == 0.25 ]]
}

@test "options are checked like any tag" {
  start Slots=8 0.2
  run ! submit --io-weight=1.5 --wrap true
  [[ $output == *IOWeight*1.5* ]]
  run ! submit --io-weight=0 --comment=IOWeight=1 --wrap true
  [[ $output == *ambiguous* ]]
  run ! submit --io-tags="IOWeight=1$(printf %2000s '')" --wrap true
  [[ $output == *'at most 1024 bytes'* ]]
  run ! submit --io-tags=StorageElement=se9 --wrap true
  [[ $output == *'"se9" is unknown'* ]]
  run ! submit --io-tags=IOWeigth=1 --wrap true
  [[ $output == *'did you mean IOWeight'* ]]
}

@test "a job that a tagged job submits has its own tags" {
  start Slots=8 0.2
  echo $'#!/bin/sh\necho $IOGATE_WEIGHT >inner' >inner.sh
  submit --io-weight=0.9 --wrap 'sbatch -o /dev/null --comment=IOWeight=0.2 inner.sh'
  wait_until test -s inner
  [[ $(<inner) == 0.2 ]]
  rm inner
  salloc -Q --io-weight=0.9 sbatch -Q --wait -o /dev/null inner.sh
  [[ $(<inner) != 0.9 ]]
  salloc -Q --io-weight=0.9 sbatch -Q --wait -o /dev/null --io-weight=0.3 inner.sh
  [[ $(<inner) == 0.3 ]]
}

@test "scrontab refuses the options that it would lose, and takes a comment" {
  command -v scrontab >/dev/null || skip "optional: this Slurm has no scrontab"
  gate_create Slots=8 --conf ScronParameters=enable
  plug_in
  gate_boot 0.2
  printf '%s\n' '#SCRON --io-weight=0.9' '@yearly true' >table
  run ! scrontab - <table
  [[ $output == *'scrontab would lose this option'* ]]
  jobs_number 0
  printf '%s\n' '#SCRON --comment=IOWeight=0.9' '@yearly true' >table
  scrontab - <table
  iogate explain --json "$(squeue -h -o %i)" | jq -e '.io_weight == 0.9'
}

@test "IOStreams limits the jobs that copy, whatever their cores" {
  start Slots=3 0.2
  touch pause
  jobs_of 3 wide 2 '' --io-tags=IOStreams=1 -c 4
  jobs_of 3 narrow 2 IOStreams=1
  wait_until started 3 'wide.|narrow.'
  rm pause
  wait_until ended 6 'wide.|narrow.'
  (($(peak 'wide.|narrow.') == 3))
}
