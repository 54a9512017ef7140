# Sets SLURM_CPPFLAGS for Slurm's private headers.
AC_DEFUN([IOGATE_SLURM], [
  AC_ARG_WITH([slurm-source],
    [AS_HELP_STRING([--with-slurm-source=DIR], [configured source tree of the installed Slurm])])
  AC_SUBST([SLURM_CPPFLAGS], ["-isystem $with_slurm_source"])
])
