# shellcheck shell=bash disable=SC2016
# For tests of iogate transfer. Load it after job_service.

# start SE_KEYS [CLUSTER_OPTION...]: the service alone. With no slurmctld, the tests are quick.
start() {
  cluster_create --iogate JobService=127.0.0.1:7700 --iogate PollInterval=0.5 \
    --iogate Listen=127.0.0.1:9700 --iogate "StorageName=se1 Default=yes $1" "${@:2}"
  munge_start
  service_start
  mkfifo -m 666 never
}

transfer() { as_user user1 iogate transfer "$@"; }
# hold NAME USER [OPTION...]: a transfer that makes the file NAME, and runs until it is stopped.
hold() {
  daemon_start "$1" setpriv --reuid "$2" --regid "$(id -g "$2")" --init-groups \
    iogate transfer "${@:3}" -- bash -c 'touch "$0"; read -r <>never' "$1"
}
# slots HELD AWAITED [SE]
slots() {
  metric_is iogate_transfer_slots_held "$1" "${3-}" && metric_is iogate_transfer_slots_awaited "$2" "${3-}"
}
metric_is() { curl -fsS http://127.0.0.1:9700/metrics | grep -qx "$1{resource=\"${3:-se1}\"} $2"; }
