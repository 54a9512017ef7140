ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(srcdir)/src/lib -I$(srcdir)/src $(CORE_CFLAGS) $(TOOLS_CFLAGS) $(XROOTD_CFLAGS) \
  $(MUNGE_CFLAGS)
AM_CXXFLAGS = -std=c++20 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow $(WERROR)

# Each folder's local.am adds to these.
core_sources =
tool_sources =
cli_sources =
unit_sources =
pkglib_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_DIST = bootstrap
CLEANFILES =
AM_DISTCHECK_CONFIGURE_FLAGS = --with-slurm-source=$(SLURM_SOURCE) SLURMCTLD=$(SLURMCTLD)

include src/lib/common/local.am
include src/lib/gate/local.am
include src/lib/monitor/local.am
include src/lib/tools/local.am
include src/lib/node/local.am
include src/cli/local.am
include src/plugin/ctld/local.am
include src/plugin/spank/local.am
include src/brake/local.am
include src/demo/local.am
include etc/local.am
include etc/packaging/local.am
include doc/man/local.am
include test/local.am
include test/unit/local.am
include test/bench/local.am
include test/scale/local.am
include test/fuzz/local.am

# libcore is all that slurmctld loads. Network and cgroup libraries stay in libtools.
noinst_LTLIBRARIES = libcore.la libtools.la
libcore_la_SOURCES = $(core_sources)
libcore_la_LIBADD = $(CORE_LIBS)
libtools_la_SOURCES = $(tool_sources)
libtools_la_LIBADD = $(TOOLS_LIBS) $(XROOTD_LIBS) $(CGROUP_LIBS) $(MUNGE_LIBS)

bin_PROGRAMS = iogate
iogate_SOURCES = src/cli/main.cpp src/cli/command.hpp $(cli_sources)
iogate_LDADD = libtools.la libcore.la

# Slurm loads the plugins itself, so libtool's descriptions of them are of no use.
install-exec-hook:
	cd '$(DESTDIR)$(pkglibdir)' && rm -f $(pkglib_LTLIBRARIES)
uninstall-local:
	cd '$(DESTDIR)$(pkglibdir)' && rm -f $(pkglib_LTLIBRARIES:.la=.so)

# For .ci/lint.
lint-flags:
	@:$(info $(DEFS) $(AM_CPPFLAGS) $(CPPFLAGS) $(SLURM_CPPFLAGS) $(CGROUP_CFLAGS) $(AM_CXXFLAGS))

.PHONY: lint-flags
