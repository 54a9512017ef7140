#!/usr/bin/env bats
# Jobs of workflow tools at the gate: their classes, and rules on the comment and working directory.
# shellcheck disable=SC2016

load gate_helpers
load measuring

teardown() {
  if [[ -z ${BATS_TEST_COMPLETED-} ]]; then iogate audit --jobs || true; fi
  # On any other signal Snakemake waits for its jobs.
  daemon_stop snakemake KILL
  common_teardown
}

start_learning() {
  gate_create "Slots=8 Mount=$CLUSTER_ROOT/input" --nodes 1 --iogate JobService=127.0.0.1:7700 \
    --iogate $'LearnMinTime=1\nLearnMinJobs=2' "$@"
  plug_in service=127.0.0.1:7700
  write_workloads
  gate_boot 1.5
}

class_names() { iogate audit --json | jq -r '[.classes[].name] | sort | join(" ")'; }
have_learned() { iogate audit --json | jq -e "[.top_consumers[].learned | numbers] | length == $1" >/dev/null; }

# rule_job RUN RULE SAMPLE SBATCH_ARGUMENT...: as Snakemake's Slurm executor submits one.
rule_job() { submit --job-name "$1" --comment "rule_$2_wildcards_$3" "${@:4}"; }

@test "a run that is named by a UUID teaches the next run, rule by rule" {
  start_learning
  first=$(</proc/sys/kernel/random/uuid)
  next=$(</proc/sys/kernel/random/uuid)
  early=$(rule_job "$next" copy skin --hold --wrap true)
  for sample in liver lung; do
    rule_job "$first" copy "$sample" reader 1
    rule_job "$first" fit "$sample" spinner 1
  done
  wait_until have_learned 2
  [[ $(class_names) == 'rule_copy rule_fit' ]]

  # The gate has a cost a moment after the audit.
  wait_until explained "$early" '.weight_source == "learned"'
  scontrol release "$early"
  wait_until reason_matches "$early" '^iogate.*se1'
  wait_until explained "$early" '.weight_source == "learned" and .class == "io"'
  wait_until job_is "$(rule_job "$next" fit skin --wrap true)" COMPLETED
  job_is "$early" PENDING
  scontrol update JobId="$early" Comment=rule_fit_wildcards_bone
  wait_until job_is "$early" COMPLETED
}

@test "Snakemake's IO rule is held in its second run, and its CPU rule is not" {
  command -v snakemake >/dev/null || skip "optional: snakemake is not installed"
  # Each job loads some 50 MB of Python, which is much beside so little computing.
  start_learning --iogate LearnStreamRate=500000000
  cat >Snakefile <<'END'
rule all:
    input: expand("{sample}.{step}", sample=config["samples"].split(","), step=["copied", "fitted"])
rule copy:
    output: touch("{sample}.copied")
    shell: "./reader 3"
rule fit:
    output: touch("{sample}.fitted")
    shell: "./spinner 3"
END
  # The cluster's nodes declare no memory or disk.
  local snakemake=(snakemake --slurm --jobs 4 --default-resources mem_mb=1 disk_mb=1)
  as_user user1 timeout 200 "${snakemake[@]}" --config samples=liver,lung
  wait_until have_learned 2
  [[ $(class_names) == 'snakejob_copy_# snakejob_fit_#' ]]

  daemon_start snakemake setpriv --reuid user1 --regid vo1 --init-groups env USER=user1 HOME="$PWD" \
    "${snakemake[@]}" --config samples=skin
  wait_until test -e skin.fitted
  wait_until held_number 1
  [[ $(squeue -h -t PENDING -o %j) == snakejob_copy_* && ! -e skin.copied ]]
  load_set se1 0.2
  wait_until logged snakemake '3 of 3 steps'
  [[ -e skin.copied ]]
}

@test "the comment and the working directory give a job its weight and its SE" {
  mkdir -p scratch/fast/run scratch/faster skims
  gate_start Slots=8 0.2 \
    --iogate "StorageName=slow Slots=8 Mount=$PWD/scratch $(load_source slow)" \
    --iogate "StorageName=fast Slots=8 Mount=$PWD/scratch/fast $(load_source se1)" \
    --iogate "RuleName=copies Comment=rule_copy* IOWeight=0.8" \
    --iogate "RuleName=skims WorkDir=$PWD/skims/* IOWeight=0.6 Storage=slow"
  load_set slow 1.5
  wait_until se_is slow '.state == "overloaded"'
  by_comment=$(submit -D scratch/faster --comment rule_copy_wildcards_a --wrap 'echo $IOGATE_SE >se')
  by_folder=$(submit -D skims --wrap true)
  for job in "$by_comment" "$by_folder"; do wait_until reason_matches "$job" '^iogate.*slow'; done
  explained "$by_comment" '.rule == "copies" and .resources[0].name == "slow"'
  explained "$by_folder" '.rule == "skims" and .io_weight == 0.6'
  wait_until job_is "$(submit -D scratch --comment rule_fit --wrap true)" COMPLETED

  # The payload has the pilot's comment and directory, wherever the pilot has gone since.
  echo 'Executable = "/bin/true";' >payload.jdl
  pilot=$(submit -D scratch/fast/run --comment rule_copy --wrap "cd $PWD; iogate match --json payload.jdl >answer")
  wait_until job_is "$pilot" COMPLETED
  jq -e '.payload.io_weight == 0.8 and .payload.storage == ["fast"] and .pilot.storage == ["fast"]' answer

  scontrol update JobId="$by_comment" WorkDir="$PWD/scratch/fast"
  wait_until job_is "$by_comment" COMPLETED
  [[ $(<scratch/fast/se) == fast ]]
  job_is "$by_folder" PENDING
}

@test "a rule weighs the jobs that ask for a licence, also one that is asked for later" {
  gate_start Slots=8 1.5 --conf Licenses=scratch:100,matlab:5 \
    --iogate 'RuleName=licensed License=scratch IOStreams=1'
  held=$(submit -L matlab,scratch:2 --wrap true)
  later=$(submit --hold -L matlab --wrap true)
  scontrol update "JobId=$later" Licenses=scratch
  scontrol release "$later"
  wait_until job_is "$(submit -L matlab --wrap true)" COMPLETED
  for job in "$held" "$later"; do
    wait_until reason_matches "$job" '^iogate: se1 load'
    explained "$job" '.rule == "licensed" and .resources[0].cost == 1'
  done
}
