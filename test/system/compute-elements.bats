#!/usr/bin/env bats
# Each installed hook, called as its compute element calls it, through sbatch to a held job.
load helpers
load newer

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

# blah_submit [WRAPPER...]: BLAH runs the assignments on standard input and the hook as one script.
# Since HTCondor 24.0.14 it refuses the job if that fails; older versions ignore the status.
blah_submit() {
  cp "$hooks/slurm_local_submit_attributes.sh" .
  { cat; echo "source $PWD/slurm_local_submit_attributes.sh"; } >request
  echo '#!/bin/bash' >job.sh
  "$@" "$BASH" request >>job.sh 2>/dev/null || return
  echo true >>job.sh
  submit job.sh
}

# Passes the job attributes on standard input through HTCondor's job router and the shipped
# transform. Prints what BLAH would assign: the listed attributes that are integers or strings.
condor_route() {
  cat >condor_config <<END
LOCAL_CONFIG_FILE = $hooks/htcondor-ce-route.conf
CONDOR_IDS = $(id -u nobody).$(id -g nobody)
JOB_ROUTER_ROUTE_NAMES = Slurm
JOB_ROUTER_ROUTE_Slurm @=end
  UNIVERSE grid
  REQUIREMENTS true
  GridResource = "batch slurm"
  SET Walltime 600
  SET default_CERequirements "Walltime"
@end
END
  { printf '%s\n' ClusterId=1 ProcId=0 'Owner="user1"' JobUniverse=5 JobStatus=1; cat; } >job.ad
  rm -f routed.ad
  CONDOR_CONFIG=$PWD/condor_config "$NEWER/bin/condor_job_router_info" -jobads job.ad \
    -ignore-prior-routing -route-jobs routed.ad >&2
  grep -q "^default_CERequirements = " routed.ad
  local name
  for name in $(sed -n 's/^default_CERequirements = //p' routed.ad | tr '",' ' '); do
    sed -En "s/^$name = (\".*\"|[0-9]+)\$/$name='\1'/Ip" routed.ad
  done
}

# without_iogate COMMAND...: the hooks look on PATH and in /usr/local/bin.
without_iogate() {
  mkdir -p tools
  ln -sf "$(command -v realpath)" "$(command -v tr)" tools/
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t tmpfs tmpfs /usr/local/bin && PATH=$PWD/tools exec "$@"' - "$@"
}

# arc_submit [WRAPPER...]: ARC sources the job's variables and then the RTE in /bin/sh, and echoes
# the header.
arc_submit() {
  cat >grami
  "$@" /bin/sh -s "$hooks/arc-rte.sh" >job.sh <<'END' || return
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

@test "HTCondor 25's job router hands reals, booleans, lists and IOStreams to the BLAH hook" {
  need_newer
  # shellcheck disable=SC2016
  echo 'echo "#SBATCH --time=$((Walltime / 60))"' >slurm_local_submit_attributes.site.sh
  condor_route >attributes <<'END'
IOWeight = 0.8
InputData = {"lfn:/vo/a", "/vo/b"}
x509UserProxyVOName = "atlas"
END
  job=$(blah_submit <attributes)
  expect_held "$job" 'IOWeight=0.8; VirtualOrganisation="atlas"; InputData={"/vo/a","/vo/b"}'
  [[ $(job_field "$job" TimeLimit) == 10:00 ]]

  condor_route >attributes <<<'IOBound = true'
  expect_held "$(blah_submit <attributes)" IOWeight=1
  condor_route >attributes <<<$'IOStreams = 3\nStorageElement = {"se1"}'
  expect_held "$(blah_submit <attributes)" 'IOStreams=3; StorageElement="se1"'
  condor_route >attributes </dev/null
  job=$(blah_submit <attributes)
  refute grep -q comment job.sh
  wait_until job_is "$job" COMPLETED
}

@test "without the iogate command, both hooks submit the job untagged, with the site's lines" {
  echo 'echo "#SBATCH --comment=site"' >slurm_local_submit_attributes.site.sh
  blah=$(blah_submit without_iogate <<<"IOWeight='1'")
  arc=$(arc_submit without_iogate <<<"joboption_env_0=IOWeight=1 CONFIG_slurm_requirements=--comment=site")
  for job in "$blah" "$arc"; do
    wait_until job_is "$job" COMPLETED
    [[ $(job_field "$job" Comment) == site ]]
  done
}

@test "IOStreams passes through both hooks and sets the job's slots, whatever its CPUs" {
  costs() { iogate explain "$1" | tee /dev/stderr | grep "costs $2 slots"; }
  echo 'echo "#SBATCH --cpus-per-task=8"' >slurm_local_submit_attributes.site.sh
  job=$(blah_submit <<<"IOStreams='\"2\"'")
  expect_held "$job" IOStreams=2
  costs "$job" 2
  job=$(arc_submit <<<"joboption_env_0=IOStreams=3 joboption_nodeproperty_0=--cpus-per-task=8")
  expect_held "$job" IOStreams=3
  costs "$job" 3
  job=$(arc_submit <<<"arguments='\"IOStreams=4\"'")
  expect_held "$job" IOStreams=4
  costs "$job" 4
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
