# shellcheck shell=sh
# description: pass a job's IO tags to Slurm, for iogate
#
# Copy to ENV/IOGATE in ARC's runtimedir. Tags come as arguments or in the job's environment:
#   (runtimeenvironment = "ENV/IOGATE" "IOWeight=0.8")     (environment = ("ioIntensity" "350"))
#
# ARC sources this file in its own shell before sbatch, with 0 as the first argument. It runs it
# on the worker node too, where there is nothing to do.

# Prints the comment option, or nothing if the job has no tag. Remote values are never evaluated.
iogate_option() (
  earlier=$1
  shift
  # ARC puts quotes round each argument and then splits it at blanks.
  count=$# tag=''
  for word; do
    tag=${tag:+$tag }$word
    case $tag in
      \"*\") tag=${tag#\"} && tag=${tag%\"} ;;
      \"*) continue ;;
    esac
    set -- "$@" "$tag"
    tag=''
  done
  shift "$count"

  # Other variables may hold secrets, which must stay off the command line.
  index=0
  while eval "tag=\${joboption_env_$index-}" && [ -n "$tag" ]; do
    case $(printf %s "${tag%%=*}" | tr '[:upper:]' '[:lower:]') in
      *weight | iobound | cpubound | iointensity | iostreams | inputdata | storageelement | \
        jobtype | virtualorgani[sz]ation) set -- "$@" "$tag" ;;
    esac
    index=$((index + 1))
  done

  line=$(PATH=$PATH:/usr/local/bin \
    iogate tag make --forward --format sbatch --keep-options "$earlier" -- "$@")
  printf %s "${line#"#SBATCH "}"
)

# Sets iogate_free to the first unused variable of a numbered series, and adds the values before
# it to iogate_earlier.
iogate_walk() {
  iogate_index=0
  while iogate_free=$1_$iogate_index && eval "[ \"\${$iogate_free+set}\" ]"; do
    eval "iogate_earlier=\"\$iogate_earlier \$$iogate_free\""
    iogate_index=$((iogate_index + 1))
  done
}

if [ "${1-}" = 0 ]; then
  shift
  # The last --comment counts, and ARC writes slurm_requirements after the node properties.
  iogate_earlier=''
  iogate_walk joboption_nodeproperty
  iogate_target=$iogate_free
  case ${CONFIG_slurm_requirements-} in
    __array__)
      iogate_walk CONFIG_slurm_requirements
      iogate_target=$iogate_free
      ;;
    *--com*)
      iogate_earlier="$iogate_earlier $CONFIG_slurm_requirements"
      iogate_target=CONFIG_slurm_requirements
      ;;
  esac
  iogate_comment=$(iogate_option "$iogate_earlier" "$@")
  if [ -n "$iogate_comment" ]; then
    eval "$iogate_target=\"\${$iogate_target:+\$$iogate_target }\$iogate_comment\""
  fi
fi
