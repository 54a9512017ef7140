# shellcheck shell=bash
# For tests of the programs that test/newer-programs installs.

NEWER=$CLUSTER_ROOT/newer

# Makes them available under $NEWER, which every user can reach, or skips the test.
need_newer() {
  local prefix=${IOGATE_NEWER:-$IOGATE_SOURCE/build/newer}
  if [[ ! -x $prefix/bin/xrootd ]]; then
    [[ ${CI-} ]] || skip "run test/newer-programs first"
    echo "test/newer-programs has installed nothing in $prefix" >&2
    return 1
  fi
  mkdir -p "$NEWER"
  mountpoint -q "$NEWER" || mount --bind "$prefix" "$NEWER"
}

# From here on, the test's XRootD servers are version 5.9. Its clients stay Debian's.
use_newer_xrootd() {
  need_newer
  mkdir "$CLUSTER_DIR/bin"
  ln -s "$NEWER/bin/xrootd" "$CLUSTER_DIR/bin/"
  PATH=$CLUSTER_DIR/bin:$PATH
  [[ $(xrootd -v 2>&1) == v5.9.* ]]
}
