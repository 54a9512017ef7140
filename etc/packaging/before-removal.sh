# shellcheck shell=sh
# The packages run this before they are removed. Slurm does not start with a plugin or a PluginDir
# entry missing, and jobs that the gate holds stay held without it.
conf=${SLURM_CONF:-/etc/slurm/slurm.conf}
[ -r "$conf" ] || exit 0

if sed 's/#.*//' "$conf" | grep -Ei '^\s*(JobSubmitPlugins|BurstBufferType|PluginDir)\s*=.*iogate' >&2; then
  echo "iogate: Slurm would not start without iogate, because of these lines in $conf." >&2
  echo "iogate: take iogate out of them, restart slurmctld, and then remove the package." >&2
  exit 1
fi
timeout 60 iogate release-all ||
  echo 'iogate: free any job whose reason starts with "iogate" with "scontrol release".' >&2
