# shellcheck shell=bash
# A whole Debian machine under QEMU, with no network. It needs root, and $top and $build.
#
#   machine_prepare                       makes the system's disk once, in $IOGATE_MACHINE
#   machine_run stage|debs COMMAND...     boots with the build or its packages, and runs COMMAND
#                                         in a copy of the source; fails if COMMAND does
#
# MACHINE_OPTIONS, an array, is added to QEMU's arguments.
# shellcheck disable=SC2154

packages=(
  systemd-sysv dbus udev kmod linux-image-cloud-amd64 nfs-kernel-server slurmctld slurmd
  slurm-client munge bats jq iproute2 procps python3-minimal sudo slurmdbd mariadb-server
  xrootd-server xrootd-client samba cifs-utils
)

PATH=$PATH:/usr/sbin:/sbin
home=$(realpath -m "${IOGATE_MACHINE:-$build/machine}")
MACHINE_OPTIONS=()

die() { echo "$0: $*" >&2; exit 1; }

# The plugins load only into the Slurm that they were built for.
pinned() {
  local version package
  version=$(dpkg-query -W -f '${Version}' slurmctld) || die "this needs Debian's own Slurm"
  for package; do
    if [[ $package == slurm* ]]; then echo "$package=$version"; else echo "$package"; fi
  done
}

# The packages of the libraries that the build links.
libraries() {
  find "$build/stage" -type f \( -path '*/bin/iogate' -o -name '*.so' \) -exec objdump -p {} + |
    awk '$1 == "NEEDED" && $2 !~ /iogate|select_|slurm/ { print "*-linux-gnu/" $2 }' | sort -u |
    xargs dpkg-query -S | cut -d : -f 1 | grep -v -e -cross | sort -u
}

# This machine's own, since its Slurm may come from an update.
debian_sources() {
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u
}

make_tree() {
  local tree=$1 mirror
  mirror=$(debian_sources | awk '$2 ~ /^http/ && $3 !~ /-/ && !seen++ { print $2 }')
  rm -rf --one-file-system "$tree"
  debootstrap --variant=minbase "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$tree" \
    ${mirror:+"$mirror"}
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$tree/usr/sbin/policy-rc.d"
  touch "$tree/.complete"
}

# make_disk PACKAGE...
make_disk() {
  local tree=$home/tree
  [[ -e $tree/.complete ]] || make_tree "$tree"
  debian_sources >"$tree/etc/apt/sources.list"
  cp -L /etc/resolv.conf /etc/hosts "$tree/etc/"
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child bash -ec '
    mount -t proc proc "$0/proc"
    inside=(chroot "$0" env -u TMPDIR LC_ALL=C DEBIAN_FRONTEND=noninteractive)
    "${inside[@]}" apt-get -q update
    "${inside[@]}" apt-get -qy -o Dpkg::Options::=--force-unsafe-io install --no-install-recommends "$@"
    "${inside[@]}" apt-get clean
    "${inside[@]}" systemctl disable slurmctld slurmd slurmdbd mariadb nfs-server smbd nmbd samba-ad-dc' "$tree" "$@"
  echo machine >"$tree/etc/hostname"
  echo '127.0.0.1 localhost machine' >"$tree/etc/hosts"
  cp "$top/test/machine/tests.service" "$tree/etc/systemd/system/"
  cp -L "$tree/vmlinuz" "$tree/initrd.img" "$home/"
  rm -f "$home/system.img"
  mke2fs -q -t ext4 -d "$tree" "$home/system.img" 4G
}

# The machine has no compiler.
copy_stage() {
  cp -a "$build/stage" "$1/stage"
  "$top/test/system/programs" "$1/programs" calls slowfs
}

copy_debs() {
  local folder deb
  for folder in deb released-deb; do
    for deb in "$build/$folder"/iogate{,-node,-client}_*.deb; do
      [[ ! -e $deb ]] || install -D -m 644 -t "$1/$folder" "$deb"
    done
  done
  [[ -d $1/deb ]] || die "there are no packages in $build/deb; run ./bootstrap deb"
}

# make_work_disk FOLDER stage|debs COMMAND...: all that changes from one run to the next.
make_work_disk() {
  local work=$1/work
  mkdir -p "$work/source"/{src,test}
  "copy_$2" "$work"
  cp -a "$top/src/demo" "$work/source/src/"
  cp -a "$top"/test/{bench,machine,scale,system} "$work/source/test/"
  printf '%s\n' "${@:3}" >"$work/command"
  mke2fs -q -t ext4 -d "$work" "$work.img" "$(($(du -sm "$work" | cut -f 1) + 64))M" >/dev/null
}

# The first serial port is the console, and the second carries the results. Emulation needs nothing
# of the host, and the system's disk is left as it was. Its second copy is a worker node's root.
boot() {
  timeout --foreground 7200 qemu-system-x86_64 -accel tcg -m 2G -nic none -display none -monitor none \
    -no-reboot -kernel "$home/vmlinuz" -initrd "$home/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off systemd.unit=tests.service' \
    -drive "file=$home/system.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$1/work.img,format=raw,if=virtio" \
    -drive "file=$home/system.img,format=raw,if=virtio,snapshot=on" "${MACHINE_OPTIONS[@]}" \
    -serial "file:$home/console.log" -serial stdio </dev/null | sed -u 's/\r$//' | tee "$1/results"
}

machine_run() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  make_work_disk "$scratch" "$@"
  boot "$scratch"
  [[ $(tail -n 1 "$scratch/results") == '# status 0' ]] || die "failed; the console is in $home/console.log"
)

machine_prepare() (
  [[ $(uname -m) == x86_64 ]] || die "the virtual machine runs this machine's build, and is an x86-64"
  mkdir -p "$home"
  wanted=$(pinned "${packages[@]}" && libraries)
  recipe=$(echo "$wanted" | cat - "$top/test/machine/tests.service" | sha256sum)
  if [[ $recipe != "$(cat "$home/recipe" 2>/dev/null)" ]]; then
    echo "making the machine's disk in $home" >&2
    trap 'tail "$home/disk.log" >&2' EXIT
    # shellcheck disable=SC2086
    make_disk $wanted >"$home/disk.log" 2>&1
    echo "$recipe" >"$home/recipe"
    trap - EXIT
  fi
)
