#!/usr/bin/env bats
# JDL files run as real jobs.
load helpers

start() {
  cluster_start --iogate "StorageName=se1 Default=yes Slots=8 $(load_source se1)" \
    --iogate "StorageName=se2 Slots=8 Root=root://door//pnfs/site $(load_source se2)" "$@"
  load_set se1 0.1
  load_set se2 1.3
  monitor_start
  wait_until logged slurmctld 'se2 is overloaded'
}

submit_jdl() { iogate submit --json "$@" | jq -e '.jobs[].job_id'; }

@test "a job runs with its sandboxes, and its values are never shell text" {
  start
  mkdir data
  echo payload >data/in.txt
  cat >run.sh <<'END'
#!/bin/sh
printf '%s\n' "$@" "$NOTE" "$SLURM_CPUS_PER_TASK"
cat in.txt - >copy.dat
echo complaint >&2
exit 3
END
  cat >job.jdl <<'END'
Executable = "run.sh";
Arguments = "'two words' $(touch ran); `touch ran` *";
Environment = {"NOTE=it's $(touch ran)"};
JobName = "a\" --hold
#SBATCH --hold";
StdInput = "in.txt"; StdOutput = "std out"; StdError = "std.err";
InputSandbox = {"run.sh", "data/*.txt"};
OutputSandbox = {"std out", "*.dat"};
NumberOfProcessors = 2; CPUTime = 600; IOWeight = 0.5;
END
  job=$(submit_jdl job.jdl)
  wait_until job_is "$job" FAILED
  diff - 'std out' <<'END'
two words
$(touch
ran);
`touch
ran`
*
it's $(touch ran)
2
END
  [[ $(<std.err) == complaint && $(<copy.dat) == $'payload\npayload' ]]
  [[ $(job_field "$job" TimeLimit) == 10:00 && $(job_field "$job" Comment) == IOWeight=0.5 ]]
  [[ $(scontrol show job "$job") == *ExitCode=3:0* ]]
  [[ -z $(find . -name ran -o -name 'job-*') ]]
}

@test "each parametric job has its own tag and results, and no result is lost" {
  start
  cat >job.jdl <<'END'
Executable = "/bin/touch"; Arguments = "result extra-%s-%j"; OutputSandbox = "result";
Parameters = {"a", "b"}; InputData = "/vo/%s.root";
END
  mapfile -t jobs < <(submit_jdl job.jdl -- --comment 'my note')
  wait_until jobs_number 2 -t COMPLETED
  [[ $(job_field "${jobs[1]}" Comment) == 'InputData="/vo/b.root"; my note' ]]
  ls result.0 result.1 "job-${jobs[1]}".*/"extra-b-${jobs[1]}"
}

@test "a long file list is held on the SE that its names map to" {
  start
  echo "Executable = /bin/true; IOWeight = 1;
    InputData = {$(seq -s, -f '"root://door//pnfs/site/vo/run7/reconstructed-%g.root"' 300)};" >job.jdl
  job=$(submit_jdl job.jdl)
  wait_until reason_matches "$job" '^iogate.*se2'
  load_set se2 0.1
  wait_until job_is "$job" COMPLETED
}

@test "a compact key is staggered with the same file written out" {
  start --sched iogate_same_file=1,iogate_same_file_window=600
  first=$(submit --comment='IOWeight=0.5; InputData="lfn:/vo/run7/reconstructed-50.root"' --wrap 'sleep 600')
  wait_until job_is "$first" RUNNING
  for run in 7 8; do
    echo "Executable = /bin/true; IOWeight = 0.5;
      InputData = {$(seq -s, -f "/vo/run$run/reconstructed-%g.root" 60)};" >"$run.jdl"
  done
  same=$(submit_jdl 7.jdl)
  other=$(submit_jdl 8.jdl)
  wait_until job_is "$other" COMPLETED
  [[ $(job_field "$same" Comment) != *reconstructed* ]]
  wait_until reason_matches "$same" '^iogate'
}

@test "a pilot learns its kind from the controller" {
  start
  echo 'IOWeight = 0.9;' >io.jdl
  echo 'IOWeight = 0.9; InputData = "root://door//pnfs/site/a";' >elsewhere.jdl
  fits=$(submit --comment=IOWeight=0.8 --wrap 'iogate match io.jdl && ! iogate match elsewhere.jdl')
  unfit=$(submit --wrap 'iogate match io.jdl >answer')
  wait_until job_is "$fits" COMPLETED
  wait_until job_is "$unfit" FAILED
  grep 'the pilot is CPU-bound' answer
}

@test "what cannot be honoured is named, and --dry-run submits nothing" {
  start
  echo 'Executable = "/bin/true"; Requirements = other.Memory > 2; IOBound = true;' >job.jdl
  run -0 iogate submit --dry-run job.jdl
  [[ $output == *'not honoured: Requirements'*"#SBATCH --comment='IOWeight=1'"* ]]
  run -1 iogate submit --strict job.jdl
  [[ $output == *'cannot honour Requirements'* ]]
  run -1 iogate submit job.jdl -- --partition=none
  [[ $output == *'nvalid partition'* ]]
  echo 'InputSandbox = "absent.sh";' >>job.jdl
  run -1 iogate submit job.jdl
  [[ $output == *'do not exist: absent.sh'* ]]
  jobs_number 0 -t all
}

@test "JDL from a word processor, or with a missing sandbox file, is refused with the cause" {
  local -A causes=(
    [$'Executable = \xe2\x80\x9c/bin/ls\xe2\x80\x9d;']='curly quotes'
    [$'Executable = "/bin/ls"; Arguments = "\xe2\x80\x93l";']='a dash'
    [$'Executable = "/bin/ls"; Arguments = "-l\xc2\xa0-a";']='no-break space'
    ['Executable = "/bin/ls"; InputSandbox = {"absent.txt"};']=absent.txt
  )
  for text in "${!causes[@]}"; do
    echo "$text" >job.jdl
    run -1 iogate submit --dry-run job.jdl
    [[ $output == *"${causes[$text]}"* ]]
  done
}

@test "a list inside a DIRAC argument stays one word" {
  echo 'Executable="/bin/echo"; Arguments="-p Files=%(Files)s"; Parameters=1;
    Parameters.Files={{/vo/a,/vo/b}};' >job.jdl
  iogate submit --dry-run job.jdl | grep -F "'Files={/vo/a,/vo/b}'"
}
