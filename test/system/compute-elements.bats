#!/usr/bin/env bats
# Each installed hook, called as its compute element calls it, through sbatch to a held job.
load helpers

setup() {
  common_setup
  hooks=$CLUSTER_ROOT/prefix/share/iogate/ce
  cluster_start --iogate "StorageName=se1 Default=yes Slots=8 $(load_source se1)"
  load_set se1 1.3
  monitor_start
  wait_until logged slurmctld 'se1 is overloaded'
}

# expect_held JOB COMMENT
expect_held() {
  diff <(job_field "$1" Comment) - <<<"$2"
  wait_until reason_matches "$1" '^iogate.*se1'
}

# BLAH runs the assignments on standard input and the hook as one script, and ignores its status.
blah_submit() {
  cp "$hooks/slurm_local_submit_attributes.sh" .
  { cat; echo "source $PWD/slurm_local_submit_attributes.sh"; } >request
  { echo '#!/bin/bash'; bash request 2>/dev/null || true; echo true; } >job.sh
  submit job.sh
}

# ARC sources the job's variables and then the RTE in /bin/sh, and echoes the header.
arc_submit() {
  cat >grami
  sh -s "$hooks/arc-rte.sh" >job.sh <<'END'
with_arguments() { script=$1; shift; . "$script"; }
. ./grami
with_arguments "$1" 0 $arguments >&2 || exit
echo '#!/bin/bash'
echo "#SBATCH $joboption_nodeproperty_0 $joboption_nodeproperty_1"
echo "#SBATCH $CONFIG_slurm_requirements"
echo true
END
  submit job.sh
}

@test "BLAH forwards tags and keeps the site's lines and comment" {
  cat >slurm_local_submit_attributes.site.sh <<'END'
echo "#SBATCH --time=$((Walltime / 60))"
echo "#SBATCH --comment=\"the site's note\""
END
  job=$(blah_submit <<'END'
Walltime='600'
IOWeight='"8.000000000000000E-01"'
InputData='"lfn:/vo/a,root://door//b?authz=secret"'
VirtualOrganisation='"atlas"'
END
  )
  expect_held "$job" 'IOWeight=0.8; VirtualOrganisation="atlas"; InputData={"/vo/a","root://door//b"}; the site'\''s note'
  [[ $(job_field "$job" TimeLimit) == 10:00 ]]

  rm slurm_local_submit_attributes.site.sh
  expect_held "$(blah_submit <<<"ioIntensity='700'")" ioIntensity=700
  job=$(blah_submit <<<"CondorCE='1'")
  refute grep -q comment job.sh
  wait_until job_is "$job" COMPLETED
}

@test "BLAH's remote values stay text, and a wrong one is refused by the site" {
  job=$(blah_submit <<'END'
IOBound='"true"'
JobType='"`touch ran`\" --hold #\n
#SBATCH --hold"'
END
  )
  # shellcheck disable=SC2016
  expect_held "$job" 'IOWeight=1; JobType="`touch ran`?? --hold #?n?#SBATCH --hold"'
  [[ ! -e ran ]]
  run ! blah_submit <<<"IOWeight='\"0,8\"'"
  [[ $output == *'IOWeight="0,8" is not valid'* ]]
}

@test "the ARC RTE forwards arguments and environment, and keeps a comment" {
  job=$(arc_submit <<'END'
arguments='"IOWeight=0.8" "InputData=/vo/a b"'
joboption_env_0='TOKEN=secret'
joboption_env_1='storageelement=se1'
joboption_nodeproperty_0="--time=10 --comment='other RTE'"
END
  )
  expect_held "$job" 'IOWeight=0.8; StorageElement="se1"; InputData="/vo/a b"; other RTE'
  [[ $(job_field "$job" TimeLimit) == 10:00 ]]

  job=$(arc_submit <<<"joboption_env_0=ioIntensity=700 CONFIG_slurm_requirements=--comment=site")
  expect_held "$job" 'ioIntensity=700; site'
  job=$(arc_submit </dev/null)
  refute grep -q comment job.sh
  wait_until job_is "$job" COMPLETED
}

@test "the ARC RTE's remote values stay text, and it does nothing on the node" {
  job=$(arc_submit <<'END'
joboption_env_0=IOWeight=1
joboption_env_1='JobType=`touch ran`'\'' --hold \n#SBATCH --hold'
END
  )
  expect_held "$job" "IOWeight=1; JobType=\"\`touch ran\`' --hold ?n#SBATCH --hold\""
  [[ ! -e ran ]]
  run -0 env PATH=/nowhere /bin/sh "$hooks/arc-rte.sh" 1 IOWeight=1
  [[ -z $output ]]
}

@test "DIRAC's queue options tag its pilots" {
  printf '#!/bin/sh\n' >pilot.sh
  local options jobs=()
  while read -r options; do
    jobs+=("$(sh -c "sbatch --parsable --export=PATH -o /dev/null $options pilot.sh")")
  done < <(sed -n 's/^ *SubmitOptions = //p' "$hooks/dirac-queues.cfg")
  expect_held "${jobs[0]}" 'IOWeight=0.8; StorageElement=se1'
  wait_until job_is "${jobs[1]}" COMPLETED
}
