#!/usr/bin/env bats
# The record of real jobs, beside the count of the FUSE server that they use. SHORT_STEPS sets the
# number of srun steps in one test.
# shellcheck disable=SC2016

load helpers
load measuring
load job_service
load slowfs

# create [CLUSTER_OPTION...]: the SEs one, two and cached are mounts of those names. A read takes
# 20 ms and a look-up 8 ms. Only the last lets the kernel keep its data.
create() {
  cp "$(program workloads)" .
  slowfs_mount one 20 8
  slowfs_mount two 20 8
  slowfs_mount cached 20 8 cache
  ln -s two link
  create_measured --nodes 1 --cpus 32 --sched batch_sched_delay=0 \
    --iogate "StorageName=one Default=yes Slots=100 Mount=$PWD/one" \
    --iogate "StorageName=two Slots=100 Mount=$PWD/link" \
    --iogate "StorageName=cached Slots=100 Mount=$PWD/cached" "$@"
}

boot() { cluster_boot && service_start; }

# start NAME COMMAND [SBATCH_OPTION...]: a job with a folder of its name in the store, which has the
# file "big" and a tree of 60 small ones.
start() {
  local folder
  mkdir -p "store/$1"/tree/{a,b,c}
  truncate -s 100G "store/$1/big"
  for folder in "store/$1"/tree/*; do printf '1;#%3000s' '' | tee "$folder"/{1..20}.pl >/dev/null; done
  submit -J "$1" --wrap "$2" "${@:3}" >/dev/null
}

# matches NAME STORAGE FIGURE=PERCENT...
matches() { agrees "$1" "$2" "$(slowfs_counts "$2" | jq -c ".$1")" "${@:3}"; }

# costs NAME STORAGE CONDITION: of the jobs' summed totals on that SE, in which no figure is null.
costs() {
  recorded "$1" "$2" | tee /dev/stderr |
    jq -e "{read_bytes: 0, requests: 0, stream_seconds: 0} + . | $3" >/dev/null
}

READ='dd of=/dev/null bs=64k status=none'

@test "long readers and writers agree with the server, however they move their bytes" {
  create
  boot
  start read "timeout 6 $READ if=one/read/big"
  start write 'timeout 6 dd if=/dev/zero of=one/write/new bs=64k'
  start piped 'timeout 6 cat cached/piped/big | wc -c'
  start pread 'timeout 6 ./workloads pread one/pread/big'
  start map 'timeout 6 ./workloads map cached/map/big'
  start jump 'timeout 6 ./workloads jump cached/jump/big'
  start aio 'timeout 6 ./workloads aio cached/aio/big'
  start across 'timeout 6 dd if=one/across/big of=two/across/new bs=64k'
  wait_until steps_have_reported
  data=(read_bytes=10 stream_seconds=20 requests=20)
  for name in read pread; do matches $name one "${data[@]}"; done
  matches piped cached read_bytes=10 stream_seconds=20
  for name in map jump; do matches $name cached "${data[@]}"; done
  matches write one written_bytes=10 stream_seconds=20 requests=20
  matches aio cached stream_seconds=20 requests=20
  matches across one read_bytes=10
  matches across two written_bytes=10
  costs read one '.metadata_seconds < 0.1 * .stream_seconds and .written_bytes == 0'
}

@test "look-ups are counted, and on the mount that serves them" {
  create
  boot
  start list 'ls -lR two/list'
  start tar 'tar -cf - two/tar/tree | wc -c'
  start import 'perl -Itwo/import/none -Itwo/import/tree/c -e "require qq(\$_.pl) for 1..20"'
  start stat "cd one && perl -e 'stat q($PWD/link/stat/tree/a/1.pl) for 1..120'"
  start chroot 'perl -e "chroot q(two/chroot); stat q(/tree/a/1.pl) for 1..150"'
  start container 'unshare -m sh -c "mount --bind two/container one; umount -l two; ls -lR one"'
  wait_until steps_have_reported
  for name in list tar import stat chroot container; do
    matches $name two requests=25 stream_seconds=25
    served=$(slowfs_counts two | jq ".$name")
    costs $name one ".requests < 0.05 * $served.requests and .stream_seconds < 0.05 * $served.stream_seconds"
  done
  for name in list stat; do matches $name two metadata_requests=25 metadata_seconds=25; done
}

@test "jobs that last a fifth of a poll, short steps and short processes add up" {
  create --iogate PollInterval=2
  boot
  start array "$READ if=one/array/big count=18" --array=1-24
  start steps "for _ in \$(seq ${SHORT_STEPS:-60}); do srun $READ if=one/steps/big count=2; done"
  start loop "for _ in \$(seq 60); do $READ if=one/loop/big count=3; done"
  wait_until -t 600 steps_have_reported
  for name in array steps; do matches $name one read_bytes=20 stream_seconds=20 requests=20; done
  # The waits of processes that live for about one sample are an estimate, from some hundred sightings.
  matches loop one read_bytes=20 stream_seconds=35
}

@test "loggers, cached rereads, named pipes and local disks cost next to nothing" {
  create
  write_workloads
  boot
  head -c 2M /dev/zero >store/warm
  keep_cached cached/warm
  log='perl -e "syswrite STDOUT, q(x) x 25000 and sleep 1 for 1..8"'
  start log "$log >>one/log/out" --array=1-4
  start reread 'perl -e "open F, q(cached/warm); for (1..300) {
    sysseek F, 0, 0; sysread F, \$_, 2e6; select undef, undef, undef, 0.01 }"'
  start disk "exec >one/disk/out; $READ if=$CLUSTER_ROOT/input iflag=direct bs=2k; sleep 2"
  mkdir store/fifo && mkfifo store/fifo/pipe
  start fifo 'timeout 4 cat one/fifo/pipe & timeout 4 cat <>one/fifo/pipe; wait'
  wait_until steps_have_reported
  matches log one written_bytes=10
  iogate audit --jobs --json | jq -e '.jobs | length == 7 and all(.streams < 0.1)'
  costs reread cached '.read_bytes < 10e6'
  costs disk one '.read_bytes < 1e5'
}

@test "a server that hangs keeps its streams and stops nothing, and a suspended job has none" {
  create --iogate PollInterval=0.5
  use_v1
  boot
  start read "$READ if=one/read/big"
  start stat "perl -e 'stat q($PWD/one/stat/big) while 1'"
  has_streams() { top_shows "any(.jobs[]; .name == \"$1\" and .storage == \"one\" and ($2))"; }
  wait_until has_streams stat '.requests_per_second > 0'
  wait_until has_streams read '.read_bytes_per_second > 0'
  scontrol suspend "$(squeue -h -n read -o %i)"
  wait_until has_streams read '.streams == 0'
  scontrol resume "$(squeue -h -n read -o %i)"
  wait_until has_streams read '.read_bytes_per_second > 0'
  daemon_signal slowfs-one STOP
  stalled='(.streams - 1 | fabs) < 0.1 and .wait_share > 0.9 and .requests_per_second == 0'
  for name in read stat; do wait_until has_streams $name "$stalled"; done
  stays 2 has_streams stat "$stalled"
  [[ $(srun echo unharmed) == unharmed ]]
  daemon_signal slowfs-one CONT
}

@test "it works under contain_spank, and in a user namespace" {
  create
  g++ -std=c++20 -shared -fPIC -o contain_spank.so "$IOGATE_SOURCE/test/system/contain_spank.cpp" \
    -Wl,--no-as-needed "$(cluster_plugins)/spank_iogate.so" -Wl,-rpath,"$(cluster_plugins)"
  echo "required $PWD/contain_spank.so service=127.0.0.1:7700" >"$CLUSTER_DIR/plugstack.conf"
  mkdir "$CLUSTER_DIR/bin"
  install /dev/stdin "$CLUSTER_DIR/bin/slurmd" <<END
#!/bin/bash
for map in gid_map uid_map; do
  until echo 0 0 65536 2>/dev/null >/proc/\$\$/\$map; do sleep 0.1; done
done &
exec unshare --user bash -c 'until grep -q . /proc/self/uid_map; do sleep 0.1; done
  exec $(command -v slurmd) "\$@"' - "\$@"
END
  PATH=$CLUSTER_DIR/bin:$PATH
  boot
  refute srun cat /proc/self/stack
  start read "srun -n 2 $READ if=one/read/big count=100" -n 2
  start list 'ls -lR two/list'
  wait_until steps_have_reported
  matches read one read_bytes=10 stream_seconds=20
  matches list two requests=25 stream_seconds=25
}
