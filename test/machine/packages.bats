#!/usr/bin/env bats
# The README and the manual, as an admin with sudo follows them with the Debian packages. The site
# has slurmdbd, NFS and a configless node. That node has a root of its own in /node, with its own
# packages and no file in /etc/slurm, and jobs are submitted there.
# shellcheck disable=SC2016,SC2032,SC2033

load helpers

plugins=/usr/lib/x86_64-linux-gnu/iogate

as_admin=(setpriv --reuid admin --regid admin --init-groups
  env -i -C /tmp PATH=/usr/bin:/bin HOME=/tmp USER=admin)
on_controller() { "${as_admin[@]}" "$@" 3>&-; }
on_node() { chroot /node "${as_admin[@]}" "$@" 3>&-; }
sudo() { on_controller sudo "$@"; }
iogate() { on_controller iogate "$@"; }
sbatch() { on_node sbatch "$@"; }

node_create() {
  local folder root
  mkdir /node
  mount /dev/vdc /node
  mount -t tmpfs -o mode=755 tmpfs /node/run
  for folder in /proc /sys /dev /run/munge /run/dbus /mnt /nfs; do
    mkdir -p "/node$folder"
    mount --rbind --make-rslave "$folder" "/node$folder"
  done
  for root in '' /node; do
    chroot "$root/" useradd --uid 2000 --user-group admin
    echo 'admin ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/admin"
    # The disk was made with a rule that keeps packages from starting or stopping services.
    rm "$root/usr/sbin/policy-rc.d"
  done
  rm -rf /node/etc/slurm/*
}

accounting_start() {
  systemctl start mariadb
  mariadb -e "create user slurm@localhost identified by 'test'; grant all on slurm_acct_db.* to slurm@localhost"
  printf '%s\n' DbdHost=machine SlurmUser=slurm LogFile=/var/log/slurm/slurmdbd.log MessageTimeout=60 \
    StorageType=accounting_storage/mysql StorageUser=slurm StoragePass=test |
    install -o slurm -m 600 /dev/stdin /etc/slurm/slurmdbd.conf
  systemctl start slurmdbd
  wait_until -t 300 sacctmgr -i add cluster machine
  sacctmgr -i add account physics
  sacctmgr -i add user admin Account=physics
}

setup_file() {
  systemctl start munge
  nfs_start /nfs
  chmod 1777 /export
  head -c 8M /dev/urandom >/export/random
  truncate -s 100G /export/input
  node_create
  slurm_configure SlurmctldParameters=enable_configless AccountingStorageEnforce=associations \
    AccountingStorageType=accounting_storage/slurmdbd AccountingStoreFlags=job_comment
  accounting_start
  systemctl start slurmctld
  wait_until -t 120 controller_is_up
  systemd-run --unit node-slurmd -p Delegate=yes chroot /node slurmd -D --conf-server machine
  wait_until -t 120 _node_is_idle
}

teardown() {
  if [[ -z ${BATS_TEST_COMPLETED-} && -z ${BATS_TEST_SKIPPED-} ]]; then
    squeue -o '%i %j %T %r'
    iogate status || true
    iogate top || true
    journalctl --no-pager -n 10 -u iogate-monitor
    tail -n 15 /var/log/slurm/slurmctld.log /node/var/log/slurm/slurmd.log
  fi
  nfs_unthrottle
  scancel --user admin
  wait_until -t 120 jobs_number 0
}

controller_is_up() { [[ $(scontrol ping) == *UP* ]]; }
node_has_conf() { cmp -s /etc/slurm/slurm.conf /node/var/lib/slurm/slurmd/conf-cache/slurm.conf; }
se1_is() { iogate status --json | jq -e ".storage[] | select(.name == \"se1\") | $1" >/dev/null; }
top_shows() { iogate top --json | jq -e ".jobs | $1" >/dev/null; }
is_held() { reason_matches "$1" '^iogate'; }
accounted() { [[ $(sacct -nXP -j "$1" -o State) == "$2" ]]; }
load_is() { echo "$1" >/srv/load.new && mv /srv/load.new /srv/load; }

# A configless node gets the changed files only with a reconfigure.
reconfigure() {
  wait_until -t 120 controller_is_up
  sudo scontrol reconfigure
  wait_until node_has_conf
}

# install_packages FOLDER. The last release has no iogate-client.
install_packages() {
  local for_node=("$1"/iogate-[nc]*_*.deb)
  sudo apt install -y "$1"/iogate_*.deb
  on_node sudo apt install -y "${for_node[@]}"
}

# The README's steps up to observe mode.
start_observing() {
  install_packages "$1"
  load_is 0
  sudo tee /etc/slurm/iogate.conf <<END
PollInterval=2
StaleAfter=60
StorageName=se1 Default=yes Slots=2 Monitor=command Command="cat /srv/load"
END
  sudo tee -a /etc/slurm/slurm.conf <<END
PluginDir=$plugins:$(scontrol show config | sed -n 's/^PluginDir *= //p')
JobSubmitPlugins=iogate
BurstBufferType=burst_buffer/iogate
SchedulerParameters=iogate_mode=observe
END
  echo "optional $plugins/spank_iogate.so" | sudo tee /etc/slurm/plugstack.conf
  iogate check
  sudo systemctl enable --now iogate-monitor
  sudo systemctl restart slurmctld
  reconfigure
  wait_until se1_is '.load == 0'
}

enforce() {
  sudo sed -i s/iogate_mode=observe/iogate_mode=enforce/ /etc/slurm/slurm.conf
  reconfigure
}

add_job_service() {
  # A node trusts the service only if it knows the monitor's user, which its packages do not create.
  on_node id iogate || on_node sudo useradd --system --uid "$(id -u iogate)" iogate
  printf '%s\n' JobService=machine:7700 'StorageName=home Slots=1 Mount=/nfs Brake=yes' |
    sudo tee -a /etc/slurm/iogate.conf
  sudo sed -i 's/$/ service=machine:7700/' /etc/slurm/plugstack.conf
  iogate check
  sudo systemctl restart iogate-monitor slurmctld
  reconfigure
  wait_until iogate top --json
}

# Each test can run alone, and otherwise goes on from the one before.
need_gate() {
  [[ ! -e /usr/bin/iogate ]] || return 0
  start_observing /mnt/deb
  enforce
}

need_job_service() {
  need_gate
  grep -q JobService /etc/slurm/iogate.conf || add_job_service
}

# io_job NAME [SBATCH_OPTION...]: it runs until "finish NAME".
io_job() {
  rm -f "/node/tmp/$1"
  mkfifo -m 666 "/node/tmp/$1"
  submit -J "$1" --comment=IOWeight=1 "${@:2}" --wrap "read line </tmp/$1"
}
finish() { timeout 60 sh -c 'echo >"$0"' "/node/tmp/$1"; }

overload() {
  load_is 1.5
  wait_until se1_is '.state == "overloaded"'
}

unplug() {
  sudo sed -i /iogate/d /etc/slurm/slurm.conf /etc/slurm/plugstack.conf
  sudo systemctl restart slurmctld
  reconfigure
}

uninstall() {
  sudo apt remove -y iogate
  on_node sudo apt remove -y iogate-node iogate-client
  [[ ! -e /usr/bin/iogate && ! -e /node/usr/bin/iogate && ! -e $plugins && ! -e /node$plugins ]]
  refute systemctl is-active iogate-monitor
  sudo rm -r /etc/slurm/iogate.conf /var/lib/iogate
}

@test "the README's steps give a gate that observes, and then holds only IO-bound jobs" {
  start_observing /mnt/deb
  overload
  watched=$(io_job watched)
  wait_until job_is "$watched" RUNNING

  enforce
  held=$(submit --io-weight=1 --wrap true)
  wait_until reason_matches "$held" '^iogate: se1 load too high'
  wait_until figures_match "$held" '^iogate: se1 load 1.50'
  cpu=$(submit --comment=IOWeight=0 --wrap true)
  wait_until accounted "$cpu" COMPLETED
  is_held "$held"
  [[ -z $(ls /node/etc/slurm) ]]
  [[ $(on_node iogate status) == *se1*overloaded* ]]
  [[ $(on_node iogate explain "$held") == *'load 1.50'* ]]
  load_is 0
  wait_until accounted "$held" COMPLETED
}

@test "iogate top names an untagged job that reads from NFS, on both hosts" {
  need_job_service
  nfs_throttle 4mbit
  reader=$(submit -J skim --wrap 'dd if=/nfs/input of=/dev/null bs=256k iflag=direct')
  wait_until -t 120 top_shows "any(.job_id == \"$reader\" and .user == \"admin\" and .account == \"physics\"
    and .storage == \"home\" and .streams > 0.7 and .read_bytes_per_second > 0)"
  on_node iogate top --service machine:7700 --once | grep -E "^$reader +admin +home .* skim"
}

@test "iogate transfer, on a node with no iogate.conf, lets one copy run at a time" {
  need_job_service
  mkfifo -m 666 /node/tmp/go
  copy='iogate transfer --storage home -- sh -c'
  first=$(submit --wrap "$copy 'read line </tmp/go; cp /nfs/random /nfs/first'")
  wait_until -t 120 top_shows "any(.job_id == \"$first\" and .slots_held == 1)"
  # This copy fails unless the first is complete.
  second=$(submit --wrap "$copy 'cmp /nfs/random /nfs/first && cp /nfs/first /nfs/second'")
  wait_until -t 120 top_shows "any(.job_id == \"$second\" and .state == \"waiting\")"
  finish go
  wait_until -t 120 accounted "$second" COMPLETED
  cmp /export/random /export/second
}

@test "the brake pauses NFS copies, which keep their checksums" {
  need_job_service
  nfs_throttle 4mbit
  copies=()
  for n in 1 2 3; do
    copies+=("$(submit --wrap "dd if=/nfs/random of=/nfs/copy$n bs=256k iflag=direct")")
  done
  one_is_paused() { is_paused "${copies[0]}" || is_paused "${copies[1]}" || is_paused "${copies[2]}"; }
  wait_until -t 120 one_is_paused
  wait_until top_shows 'any(.paused_seconds > 0)'
  nfs_unthrottle
  for n in 1 2 3; do
    wait_until -t 120 accounted "${copies[n - 1]}" COMPLETED
    cmp /export/random "/export/copy$n"
  done
}

@test "apt refuses to remove a gate in use, and afterwards frees the jobs that it held" {
  need_gate
  overload
  held=$(submit --comment=IOWeight=1 --wrap true)
  wait_until is_held "$held"
  run ! sudo apt remove -y iogate
  [[ $output == *'take iogate out of them'* ]]
  systemctl is-active iogate-monitor
  unplug
  stays 5 is_held "$held"
  uninstall
  wait_until -t 120 accounted "$held" COMPLETED
}

@test "an upgrade from the last release keeps running and held jobs, and removal leaves none held" {
  [[ -d /mnt/released-deb ]] || skip "the last release's packages need the git history"
  if [[ -e /usr/bin/iogate ]]; then
    unplug
    uninstall
  fi
  start_observing /mnt/released-deb
  enforce
  early=$(io_job early) long=$(io_job long)
  wait_until jobs_number 2 -t R
  next=$(io_job next)
  array=$(submit --array=1-3 --nice=100 --comment=IOWeight=1 --wrap true)
  by_user=$(submit --hold --comment=IOWeight=1 --wrap true)
  wait_until is_held "$next"
  wait_until is_held "$array"

  install_packages /mnt/deb
  dpkg-deb --fsys-tarfile /mnt/deb/iogate_*.deb | tar -xO ./usr/bin/iogate | cmp - /usr/bin/iogate
  dpkg-deb --fsys-tarfile /mnt/deb/iogate-node_*.deb | tar -xO ".$plugins/spank_iogate.so" |
    cmp - "/node$plugins/spank_iogate.so"
  is_held "$next"
  sudo iogate check
  sudo systemctl restart slurmctld iogate-monitor
  wait_until -t 120 se1_is '.load == 0 and .running == 2 and .slots_used == 2 and .held == 4'
  is_held "$next"
  # The job that ends has the released node plugin loaded, and makes room for exactly one.
  finish early
  wait_until accounted "$early" COMPLETED
  wait_until job_is "$next" RUNNING
  wait_until se1_is '.running == 2 and .held == 3'
  add_job_service
  reader=$(submit --comment=IOWeight=0 --wrap 'iogate transfer --storage home -- sleep 600')
  wait_until -t 120 top_shows "any(.job_id == \"$reader\" and .slots_held == 1)"
  scancel "$reader"

  unplug
  sudo systemctl disable --now iogate-monitor
  is_held "$array"
  sudo iogate release-all
  uninstall
  for task in 1 2 3; do wait_until -t 120 accounted "${array}_$task" COMPLETED; done
  finish long
  finish next
  wait_until accounted "$long" COMPLETED
  wait_until accounted "$next" COMPLETED
  [[ $(squeue -h -t PD -o '%i %r') == "$by_user JobHeldUser" ]]
  on_node scontrol release "$by_user"
  wait_until -t 120 accounted "$by_user" COMPLETED
}
