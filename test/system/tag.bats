#!/usr/bin/env bats
# iogate tag and iogate match, which need no Slurm.
load helpers

parsed() { iogate tag parse --json "${@:2}" | jq -c "$1"; }

@test "tag parse prints a tag as JSON, with no configuration" {
  run -0 parsed '{tagged, io_weight, files, storage, vo, job_type}' \
    'IOWeight=0.8; StorageElement="se1"; InputData={"lfn:/vo/run7/a.root"}'
  [[ $output == '{"tagged":true,"io_weight":0.8,"files":["/vo/run7/a.root"],"storage":["se1"],"vo":null,"job_type":null}' ]]
  [[ $(parsed '[.tagged, .io_weight]' rule_align) == '[false,null]' ]]
  [[ $(parsed .tagged '') == false ]]
  [[ $(parsed .io_weight -- '-- rerun IOWeight=0.5') == 0.5 ]]
}

@test "tag parse reads a file as Windows saves it" {
  printf '\xef\xbb\xbf[\r\n# IOWeight = 1;\r\nCPUWeight = 0.75\r\nJobType = User;\r\n]\r\n' >job.jdl
  run -0 iogate tag parse --file job.jdl
  [[ $output == $'IO weight 0.25\nJob type  User' ]]
}

@test "a wrong tag exits with 1 and bad usage with 2" {
  run -1 iogate tag parse --json 'IOWeight=0,8'
  [[ $output == *'IOWeight=0,8 is not valid'*'from 0 to 1'* ]]
  run -1 iogate tag parse --file absent.jdl
  [[ $output == *absent.jdl* ]]
  run -1 iogate tag make Weight=1
  run -1 iogate tag make IOWeight=2
  run -2 iogate tag parse
  run -2 iogate tag make
  run -2 iogate tag make IOWeight=1 --format yaml
}

@test "tag make quotes for the shell" {
  local note="it's \$(touch ran)" option
  option=$(iogate tag make --format shell --keep "$note" IOWeight=1 'InputData=/vo/a b,/vo/c')
  eval "set -- $option"
  [[ $# == 1 && $1 == "--comment=IOWeight=1; InputData={\"/vo/a b\",\"/vo/c\"}; $note" ]]
  [[ ! -e ran ]]
}

@test "tag make turns a long list into keys and says what is left out" {
  seq -f '/vo/run7/reconstructed-%g.root' 200 | tr '\n' '\r' >list
  run -0 --separate-stderr iogate tag make IOWeight=1 --inputs list
  # shellcheck disable=SC2154
  [[ $stderr =~ first\ ([0-9]+)\ of\ 200 ]]
  [[ $(parsed '.files + .file_keys | length' "$output") == "${BASH_REMATCH[1]}" ]]
  ((${#output} <= 1024))
}

@test "match answers by exit status, with a reason" {
  echo 'IOWeight = 0.9; StorageElement = "se1";' >io.jdl
  echo 'Executable = "generate"; IOWeight = 0;' >cpu.jdl
  echo 'Executable = "merge";' >untagged.jdl
  run -2 iogate match io.jdl

  export IOGATE_WEIGHT=0 IOGATE_CLASS=cpu
  run -0 iogate match cpu.jdl
  run -1 iogate match untagged.jdl
  [[ $output == *"none of the site's rules"* ]]
  run -1 iogate match io.jdl
  [[ $output == *'does not fit: the payload is IO-bound (weight 0.9) and the pilot is CPU-bound'* ]]

  IOGATE_WEIGHT=0.8 IOGATE_CLASS=io
  IOGATE_SE=se1 run -0 iogate match io.jdl
  IOGATE_SE=se1 run -1 iogate match cpu.jdl
  IOGATE_SE=se2 run -1 --separate-stderr iogate match --json io.jdl
  [[ $(jq -r .reason <<<"$output") == 'the payload reads from se1 and the pilot is counted on se2' ]]
}

@test "match weighs a payload by the site's rules" {
  printf '%s\n' 'StorageName=se1 Default=yes Slots=8' \
    'RuleName=floor Account=atlas JobType=merge MinIOWeight=0.5' >iogate.conf
  echo 'JobType = "merge"; IOWeight = 0;' >merge.jdl
  local pilot=(env "SLURM_CONF=$PWD/slurm.conf" IOGATE_WEIGHT=0 IOGATE_CLASS=cpu)
  run -0 "${pilot[@]}" SLURM_JOB_ACCOUNT=cms iogate match merge.jdl
  run -1 "${pilot[@]}" SLURM_JOB_ACCOUNT=atlas iogate match merge.jdl
  [[ $output == *'weight 0.5'* ]]
}

@test "a comment that is JSON stays JSON, and is a tag" {
  for kept in '{"site":{}}' '{}' '[1, 2]'; do
    comment=$(iogate tag make IOWeight=0.8 InputData=/vo/a --keep "$kept")
    jq -e --argjson kept "$kept" 'contains($kept)' <<<"$comment"
    [[ $(parsed '[.io_weight, .files]' "$comment") == '[0.8,["/vo/a"]]' ]]
  done
}

@test "output that cannot be written gives status 1" {
  run -1 sh -c 'iogate tag make IOWeight=1 >/dev/full'
  [[ $output == *'No space left'* ]]
}
