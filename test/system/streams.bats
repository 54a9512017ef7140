#!/usr/bin/env bats
# What jobs cost on network storage: real clients of real XRootD servers, and curl.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service
load slowfs

# start STORAGE_KEYS
start() {
  create_measured --nodes 1 --cpus 32 --sched batch_sched_delay=0 \
    --iogate "StorageName=se1 Default=yes Slots=100 $1"
  cluster_boot
  service_start
  truncate -s 1T "$CLUSTER_DIR/data/endless"
}

# copy_from PORT [SBATCH_OPTION...]: a job that reads for 6 seconds.
copy_from() {
  submit "${@:2}" --wrap "timeout 6 xrdcp -sf root://localhost:$1//endless /dev/null"
}

# web_start PORT SCRIPT: answers each request with the script's output.
web_start() {
  printf '%s\n' "sed '/^\r\$/q' >/dev/null; printf 'HTTP/1.0 200 OK\r\n\r\n'" "$2" >"serve-$1"
  daemon_start "web-$1" socat "TCP-LISTEN:$1,bind=127.0.0.1,fork,reuseaddr" "EXEC:bash serve-$1"
  await_port "web-$1" "sport = :$1"
}

# xrootd_counts PORT: a copy always has a request open, so its time connected stands for its stream.
xrootd_counts() {
  local stats
  stats=$(xrdfs "127.0.0.1:$1" query stats lp | tr -d '\0')
  figure() { grep -o "<$1>[0-9]*" <<<"$stats" | head -n 1 | tr -dc 0-9; }
  echo "{read_bytes: $(figure out), written_bytes: $(figure in), stream_seconds: $(figure ctime),
    requests: ($(figure open) + $(figure rd) + $(figure wr) + $(figure misc))}"
}

# A client's start counts as the job's time too, and takes longer on a busy machine.
one_stream='.streams > 0.7 and .streams < 1.15'

@test "copies agree with XRootD's own count" {
  start Hosts=127.0.0.1
  xrootd_start 2m 1094
  xrootd_start 2m 1095
  xrootd_start 2m 1096
  xrootd_start 2m 1097
  truncate -s 20M "$CLUSTER_DIR/data/large" large
  truncate -s 500K "$CLUSTER_DIR/data/small"
  export XRD_CPCHUNKSIZE=131072
  submit -J download --wrap 'xrdcp -sf root://127.0.0.1:1094//large /dev/null'
  submit -J upload --wrap 'xrdcp -sf large root://127.0.0.1:1095//written'
  submit -J many --wrap 'for _ in $(seq 90); do xrdcp -sf root://127.0.0.1:1096//small /dev/null; done'
  submit -J steps --wrap 'for _ in $(seq 90); do srun xrdcp -sf root://127.0.0.1:1097//small /dev/null; done'
  wait_until steps_have_reported
  agrees download se1 "$(xrootd_counts 1094)" read_bytes=10 stream_seconds=20 requests=25
  agrees upload se1 "$(xrootd_counts 1095)" written_bytes=10 stream_seconds=20 requests=25
  agrees steps se1 "$(xrootd_counts 1097)" read_bytes=20
  # Most of these copies live between two samples, and the few that are seen stand for them.
  agrees many se1 "$(xrootd_counts 1096)" read_bytes=20
}

@test "a reader costs one stream on an idle server, a collapsed one and one that has stopped" {
  start Hosts=localhost:1094,localhost:1095,localhost:1096
  xrootd_start
  xrootd_start 64k 1095
  xrootd_start '' 1096
  daemon_signal xrootd-1096 STOP
  idle=$(copy_from 1094)
  collapsed=$(copy_from 1095)
  wide=$(copy_from 1095 -c 4)
  stopped=$(copy_from 1096)
  # Slurm 25.05 starts a job with SIGCHLD blocked, and the "wait" of dash then never returns.
  three=$(submit -c 6 --wrap 'bash -c "for _ in 1 2 3; do
    timeout 6 xrdcp -sf root://localhost:1095//endless /dev/null & done; wait"')
  expect "$idle" "$one_stream and .read_bytes > 50e6"
  expect "$collapsed" "$one_stream and .read_bytes < 10e6"
  expect "$stopped" "$one_stream and .read_bytes < 1000"
  expect "$wide" "$one_stream"
  expect "$three" '.streams > 2.1 and .streams < 3.4'
}

@test "slow downloads and uploads count, and loggers, idle connections and other peers do not" {
  start Hosts=127.0.0.1:1094,127.0.0.1:8080,127.0.0.1:8081,127.0.0.1:8082,127.0.0.1:8083
  xrootd_start 2m
  web_start 8080 'head -c 20K /dev/zero; while sleep 1.5; do head -c 2K /dev/zero; done'
  web_start 8081 'exec cat /dev/zero'
  web_start 8082 'head -c 1M /dev/zero; sleep 60'
  web_start 9090 'while head -c 1M /dev/zero; do sleep 0.1; done'
  daemon_start collector socat -u TCP-LISTEN:8083,bind=127.0.0.1 /dev/null
  await_port collector 'sport = :8083'
  logger=$(submit --wrap 'bash -c "for _ in {1..50}; do printf %2500s; sleep 0.1; done >/dev/tcp/127.0.0.1/8083"')
  get='curl -s -m 6 -o /dev/null'
  trickle=$(submit --wrap "$get http://127.0.0.1:8080/")
  limited=$(submit --wrap "$get --limit-rate 200k http://127.0.0.1:8081/")
  upload=$(submit --wrap 'timeout 6 xrdcp -sf - root://127.0.0.1//written </dev/zero')
  other=$(submit --wrap "$get http://127.0.0.1:9090/")
  unused=$(submit --wrap 'timeout 6 socat -u TCP:127.0.0.1:1094 /dev/null')
  finished=$(submit --wrap 'bash -c "exec 3<>/dev/tcp/127.0.0.1/8082
    printf \"GET /\r\n\r\n\" >&3; head -c 1048595 <&3 >/dev/null; sleep 6; :"')
  for job in "$trickle" "$limited" "$upload"; do expect "$job" "$one_stream"; done
  expect "$other" '.streams == 0'
  expect "$unused" '.streams < 0.05'
  expect "$finished" '.streams < 0.2 and .read_bytes > 1e6'
  expect "$logger" '.streams < 0.1 and .written_bytes > 100e3'
}

@test "without Mount and Hosts transfers count, and a wait for some other service does not" {
  start ''
  xrootd_start 1m
  web_start 8080 'while head -c 100K /dev/zero; do sleep 0.2; done'
  web_start 8081 'sleep 60'
  copy=$(copy_from 1094)
  download=$(submit --wrap 'curl -s -m 6 -o /dev/null http://localhost:8080/')
  asking=$(submit --wrap 'curl -s -m 6 http://localhost:8081/')
  chatty=$(submit --wrap 'srun sh -c "for _ in \$(seq 30); do head -c 1M /dev/zero; sleep 0.1; done"')
  expect "$copy" "$one_stream"
  expect "$download" "$one_stream"
  expect "$asking" '.streams == 0'
  expect "$chatty" '.streams == 0'
}
