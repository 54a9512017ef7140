# shellcheck shell=bash
# Copy to /etc/blahp/slurm_local_submit_attributes.sh. BLAH sources it with the job's attributes in
# shell variables, and adds what it prints to the #SBATCH header.
#
# Keep the script that was there as slurm_local_submit_attributes.site.sh in the same folder. Its
# lines are printed first, and a comment that it sets is kept.

iogate_tags=()
for iogate_name in IOWeight CPUWeight IOBound CPUBound ioIntensity IOStreams InputData \
  StorageElement JobType VirtualOrganisation; do
  if [[ -n ${!iogate_name-} ]]; then iogate_tags+=("$iogate_name=${!iogate_name}"); fi
done

# BLAH's own name for this file is a link to it.
iogate_site=$(realpath "${BASH_SOURCE[0]}")
iogate_site=${iogate_site%/*}/slurm_local_submit_attributes.site.sh
iogate_header=
if [[ -r $iogate_site ]]; then
  # shellcheck source=/dev/null
  iogate_header=$(source "$iogate_site")
  printf '%s\n' "$iogate_header"
fi

# BLAH refuses the job unless this ends well. Without the iogate command, jobs go untagged.
PATH=$PATH:/usr/local/bin \
  iogate tag make --forward --format sbatch --keep-options "$iogate_header" -- "${iogate_tags[@]}" ||
  true
