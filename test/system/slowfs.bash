# shellcheck shell=bash
# The file server slowfs.cpp, and comparisons of a job's record with what a server has counted.

# slowfs_mount FOLDER DATA_MS METADATA_MS [cache]: shows ./store in that folder.
slowfs_mount() {
  [[ -c /dev/fuse ]] || skip "there is no FUSE"
  install -d -m 1777 store
  mkdir -p "$1"
  # A request's wait for the server's CPU would be in the client's count, and not in the server's.
  daemon_start "slowfs-$1" nice -n -20 "$(program slowfs)" store "$@"
  wait_until mountpoint -q "$1"
}

# slowfs_counts FOLDER: prints its counts, which must be taken in one read.
slowfs_counts() { dd if="$1/.counts" bs=1M count=1 status=none; }

# recorded NAME STORAGE: prints the sum of the totals that the jobs of that name have on that SE.
recorded() {
  iogate audit --jobs --json | jq -c "[.jobs[] | select(.name == \"$1\").usage[] |
    select(.storage == \"$2\") | del(.storage) | to_entries[]] |
    reduce .[] as \$figure ({}; .[\$figure.key] += \$figure.value)"
}

# is_close NAME STORAGE COUNTS FIGURE=PERCENT...: each figure of the record is that close to the
# server's, which is in the JSON object COUNTS and is not 0. It leaves both in ./compared.
is_close() {
  local bound failed=0 ours
  ours=$(recorded "$1" "$2")
  for bound in "${@:4}"; do
    command jq -nre --arg figure "${bound%=*}" "(${ours}[\$figure] // 0) as \$ours | $3[\$figure] as \$theirs |
      \"# $1 \(\$figure): \(\$ours * 100 | round / 100), server \(\$theirs * 100 | round / 100)\",
      (\$theirs > 0 and (\$ours / \$theirs - 1 | fabs) <= ${bound#*=} / 100)" || failed=1
  done >compared
  return $failed
}

# agrees NAME STORAGE COUNTS FIGURE=PERCENT...: waits for that, and prints the figures.
agrees() {
  local status=0
  wait_until -t $((15 * ${PACE:-1})) is_close "$@" || status=$?
  grep '^#' compared >&3
  return $status
}
