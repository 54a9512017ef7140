iogate(1)

# NAME

iogate - storage-aware job admission for Slurm

# SYNOPSIS

*iogate* _command_ [_options_]

# DESCRIPTION

Jobs carry a weight from 0 (CPU-bound) to 1 (IO-bound) in their comment. Plugins
in slurmctld hold IO-bound jobs while their storage element (SE) is overloaded,
interleave jobs that want the same file, and prefer IO-bound jobs while the SE
is underused. The gate only delays jobs: it never kills one, or rejects one
because of load.

```
sbatch --comment='IOWeight=0.8; StorageElement="se1"' job.sh
```

Where spank_iogate.so is installed, *sbatch*, *srun* and *salloc* also take
*--io-weight*=_weight_ and *--io-tags*=_text_, which leave the comment free.

A held job's reason in *squeue*(1) starts with "iogate". This command shows and
steers the gate, and runs the monitor that reads the storage's load.

# COMMANDS

@COMMANDS@
# ENVIRONMENT

*SLURM_CONF*
	The path of slurm.conf. *iogate.conf*(5) lies beside it. A configless host
	uses the copy of slurm.conf in /run/slurm/conf.

*IOGATE_WEIGHT*, *IOGATE_CLASS*, *IOGATE_SE*
	Set in every job: its weight, its class ("io" or "cpu") and, if it has one,
	its SE. *iogate match* reads them.

*IOGATE_SERVICE*
	The job service's address. *top*, *explain*, *transfer* and *match* use it
	where iogate.conf gives none, unless they run as root.

*IOGATE_SERVICE_USERS*, *IOGATE_SERVICE_AUTH*
	The users that the job service may run as, and Slurm's AuthInfo. Root ignores
	these too.

*IOGATE_TRANSFER*
	Set for the command of *iogate transfer*, so that a nested call does not wait.

# FILES

_iogate-setup.json_
	Beside slurm.conf. *setup --apply* lists its changes in it, and *setup --undo*
	takes them back and removes it.

# EXIT STATUS

0 when done, 1 for bad input or a failed check, and 2 for bad usage. *transfer*
ends as its command does, or with 127 or 126 if that is not found or cannot run.

*check*, *explain*, *override*, *release-all* and *status* wait at most 5 seconds
for each access to StateDir, and then say that it hangs. *release-all* still frees
the jobs and ends with 0, unless the gate is enforcing. In that case set
*iogate_mode=off* and run *scontrol reconfigure*.

# SEE ALSO

*iogate.conf*(5), *sbatch*(1), *squeue*(1), and the manual in share/doc/iogate.
