# The Debian packages' life on a working cluster. These tests install and remove packages, so they
# run only in the throw-away root of test/packages/run.
load ../system/helpers

inputs=/opt/iogate-inputs

setup() {
  [ -d "$inputs" ]
  common_setup
  dpkg -i "$inputs"/iogate{,-node}_*.deb >/dev/null
}

hold_a_job() {
  cluster_start --setup both --iogate "StorageName=se1 Default=yes Slots=8 $(load_source se1)"
  load_set se1 0
  monitor_start
  running=$(submit --comment=IOWeight=1 --wrap 'sleep 600')
  wait_until job_is "$running" RUNNING
  load_set se1 1.5
  wait_until overloaded
  held=$(submit --comment=IOWeight=1 --wrap true)
  wait_until reason_matches "$held" '^iogate'
}

overloaded() { iogate status --json | jq -e '.storage[0].state == "overloaded"' >/dev/null; }

@test "the controller's package needs exactly this Slurm" {
  dpkg-query -W -f '${Depends}' iogate |
    grep -F "slurm-wlm-basic-plugins (= $(dpkg-query -W -f '${Version}' slurmctld))"
}

@test "the node package has the SPANK plugin and none of the monitor's libraries" {
  [ "$(dpkg -L iogate-node | grep '\.so' | xargs -n 1 basename)" = spank_iogate.so ]
  refute grep -E 'curl|xrd|iogate' <<<"$(dpkg-query -W -f '${Depends}' iogate-node)"
}

@test "the client package has the command, and needs no Slurm" {
  dpkg-deb -c "$inputs"/iogate-client_*.deb | grep -q ' ./usr/bin/iogate$'
  refute grep slurm <<<"$(dpkg-deb -f "$inputs"/iogate-client_*.deb Depends)"
}

@test "an upgrade keeps running jobs counted and held jobs held, and they start later" {
  hold_a_job
  dpkg-deb -R "$inputs"/iogate_*.deb next
  sed -i '/^Version:/s/$/+next/' next/DEBIAN/control
  dpkg-deb -Znone -b next next.deb
  dpkg -i next.deb
  reason_matches "$held" '^iogate'
  ctld_restart
  monitor_stop
  monitor_start
  stays 3 job_is "$held" PENDING
  iogate status --json | jq -e '.storage[0] | .running == 1 and .held == 1'
  load_set se1 0
  wait_until job_is "$held" COMPLETED
  job_is "$running" RUNNING
}

@test "removal is refused while slurm.conf needs the plugins" {
  hold_a_job
  run ! dpkg -r iogate
  [[ $output == *"take iogate out of them"* ]]
  ctld_restart
  reason_matches "$held" '^iogate'
}

@test "removal frees the jobs that the gate held, and no others" {
  hold_a_job
  by_user=$(submit --hold --comment=IOWeight=1 --wrap true)
  cluster_use stock
  ctld_restart
  dpkg --purge iogate iogate-node
  refute test -e /usr/bin/iogate
  wait_until job_is "$held" COMPLETED
  job_is "$running" RUNNING
  reason_matches "$by_user" JobHeldUser
}
