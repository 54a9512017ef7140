# IOGATE_SLURM finds the installed Slurm and checks that --with-slurm-source is its source. It sets
# SLURM_SOURCE, SLURM_CPPFLAGS, SLURM_VERSION, SLURM_PLUGINDIR and SLURM_SYSCONFDIR, and defines
# the last three with the prefix IOGATE_.
AC_DEFUN([IOGATE_SLURM], [
  _IOGATE_SLURM_SOURCE
  _IOGATE_SLURM_INSTALLED
  AS_IF([test "$SLURM_VERSION" != "$slurm_installed_version"],
    [AC_MSG_ERROR([$with_slurm_source is the source of Slurm $SLURM_VERSION, but $SLURMCTLD is
Slurm $slurm_installed_version. slurmctld loads only plugins built from its own source. Name that source, or
name the other Slurm with SLURMCTLD=PATH.])])
  _IOGATE_SLURM_FOLDERS

  AC_SUBST([SLURM_CPPFLAGS], ["-isystem $with_slurm_source"])
  AC_SUBST([SLURM_VERSION])
  AC_SUBST([SLURM_SOURCE], [$with_slurm_source])
  AC_DEFINE_UNQUOTED([IOGATE_SLURM_VERSION], ["$SLURM_VERSION"], [The Slurm release built for.])
  AC_DEFINE_UNQUOTED([IOGATE_SLURM_PLUGINDIR], ["$SLURM_PLUGINDIR"], [Slurm's own plugins.])
  AC_DEFINE_UNQUOTED([IOGATE_SLURM_SYSCONFDIR], ["$SLURM_SYSCONFDIR"], [Where slurm.conf is.])
])

AC_DEFUN([_IOGATE_SLURM_SOURCE], [
  AC_ARG_WITH([slurm-source],
    [AS_HELP_STRING([--with-slurm-source=DIR], [configured source tree of the installed Slurm])])
  AS_CASE([$with_slurm_source], [""|yes|no],
    [AC_MSG_ERROR([the plugins need Slurm's private headers. Pass --with-slurm-source=DIR, or run
./bootstrap build, which fetches the source of Debian's Slurm.])])
  AS_IF([test ! -f "$with_slurm_source/src/slurmctld/slurmctld.h"],
    [AC_MSG_ERROR([$with_slurm_source is not a Slurm source tree: it has no src/slurmctld/slurmctld.h])])
  with_slurm_source=$(cd "$with_slurm_source" && pwd)
  AS_IF([test ! -f "$with_slurm_source/config.h" || test ! -f "$with_slurm_source/slurm/slurm_version.h"],
    [AC_MSG_ERROR([the Slurm source in $with_slurm_source is not configured. Run ./configure in it
first; there is no need to compile it.])])
  AC_MSG_CHECKING([the version of the Slurm source])
  SLURM_VERSION=$(sed -n 's/^@%:@define SLURM_VERSION_STRING "\(@<:@0-9.@:>@*\).*/\1/p' "$with_slurm_source/config.h")
  AC_MSG_RESULT([$SLURM_VERSION])
])

AC_DEFUN([_IOGATE_SLURM_INSTALLED], [
  AC_ARG_VAR([SLURMCTLD], [the slurmctld that will load the plugins])
  AC_PATH_PROG([SLURMCTLD], [slurmctld], [], [$PATH:/usr/local/sbin:/usr/sbin])
  AS_IF([test -z "$SLURMCTLD"],
    [AC_MSG_ERROR([slurmctld is not installed, or not on PATH. Name it with SLURMCTLD=PATH.])])
  AC_MSG_CHECKING([the version of the installed Slurm])
  # Some releases read a configuration before they look at -V.
  printf 'ClusterName=c\nSlurmctldHost=localhost\n' >conftest.conf
  slurm_installed_version=$(SLURM_CONF=$PWD/conftest.conf "$SLURMCTLD" -V 2>&AS_MESSAGE_LOG_FD |
    sed -n 's/^slurm@<:@^ @:>@* \(@<:@0-9.@:>@*\).*/\1/p')
  rm -f conftest.conf
  AS_IF([test -z "$slurm_installed_version"], [AC_MSG_ERROR([$SLURMCTLD -V printed no version])])
  AC_MSG_RESULT([$slurm_installed_version])
])

# The source tree may have been configured with other folders, so these come from the binaries.
AC_DEFUN([_IOGATE_SLURM_FOLDERS], [
  AC_ARG_VAR([SLURM_PLUGINDIR], [the folder of Slurm's own plugins])
  AC_ARG_VAR([SLURM_SYSCONFDIR], [the folder in which Slurm looks for slurm.conf])
  slurm_library=$(ldd "$SLURMCTLD" 2>/dev/null | grep -o '/.*/libslurmfull\.so')

  AC_MSG_CHECKING([for Slurm's plugins])
  : "${SLURM_PLUGINDIR:=${slurm_library%/*}}"
  AS_IF([test ! -f "$SLURM_PLUGINDIR/select_cons_tres.so"],
    [AC_MSG_ERROR([cannot find select_cons_tres.so. Name its folder with SLURM_PLUGINDIR=DIR.])])
  AC_MSG_RESULT([$SLURM_PLUGINDIR])

  AC_MSG_CHECKING([for Slurm's configuration folder])
  : "${SLURM_SYSCONFDIR:=$(strings -a "${slurm_library:-$SLURMCTLD}" |
    sed -n '\|^/run/|d; s|^\(/@<:@^ %@:>@*\)/slurm\.conf$|\1|p' | head -n 1)}"
  AS_IF([test -z "$SLURM_SYSCONFDIR"],
    [AC_MSG_ERROR([cannot tell where Slurm looks for slurm.conf. Name it with SLURM_SYSCONFDIR=DIR.])])
  AC_MSG_RESULT([$SLURM_SYSCONFDIR])
])
