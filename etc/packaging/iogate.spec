# rpmbuild -tb iogate-VERSION.tar.gz --define 'slurm_source DIR'
# DIR is the configured source of the installed Slurm.
%global slurm_version %(slurmctld -V 2>/dev/null | tr -dc 0-9. | grep . || echo 0)
%global slurm_release %(echo %{slurm_version} | cut -d . -f 1,2)

# The plugins call into whichever Slurm program loads them, so symbols are bound when first used.
%undefine _hardened_build
%undefine _strict_symbol_defs_build
%global __provides_exclude_from ^%{_libdir}/iogate/
%global __requires_exclude ^(libiogate|select_cons_tres)

Name:           iogate
Version:        0.2.0
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        Storage-aware job admission for Slurm
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

# Enterprise Linux 9 needs the CRB and EPEL repositories. It has no libcgroup.
%if 0%{?rhel} >= 9
%bcond_with libcgroup
%else
%bcond_without libcgroup
%endif

BuildRequires:  gcc-c++ >= 11
BuildRequires:  make binutils pkgconfig scdoc systemd-rpm-macros /usr/sbin/slurmctld
BuildRequires:  check-devel jansson-devel libcurl-devel libmicrohttpd-devel munge-devel
BuildRequires:  sqlite-devel libacl-devel libmd-devel
BuildRequires:  asio-devel cli11-devel fmt-devel pugixml-devel xrootd-client-devel
%if %{with libcgroup}
BuildRequires:  libcgroup-devel
%endif
# SchedMD, EPEL and OpenHPC name their packages differently, and have the same files.
Requires:       /usr/bin/squeue diffutils
Requires(preun): /usr/bin/squeue
Conflicts:      slurm < %{slurm_version}, slurm > %{slurm_version}
Conflicts:      slurm-ohpc < %{slurm_version}, slurm-ohpc > %{slurm_version}

%description
iogate holds IO-bound jobs while their storage is overloaded, and lets CPU-bound
jobs run. This package is for the controller and for submit hosts. It has the
slurmctld plugins, which load only in the Slurm they were built for, the monitor
and the iogate command.

%package node
Summary:        Storage-aware job admission for Slurm (worker nodes)
Requires:       /usr/sbin/slurmstepd
Conflicts:      slurm < %{slurm_release}, slurm > %{slurm_release}.999
Conflicts:      slurm-ohpc < %{slurm_release}, slurm-ohpc > %{slurm_release}.999

%description node
The SPANK plugin that measures how IO-bound each job is.

%package client
Summary:        Storage-aware job admission for Slurm (the command alone)
Conflicts:      iogate

%description client
For worker nodes and containers, where jobs run "iogate transfer" and
"iogate match". It fits every release of Slurm.

%prep
%setup -q

%build
%configure --with-slurm-source=%{?slurm_source} %{!?with_libcgroup:--without-libcgroup}
%make_build

%check
%make_build check

%install
%make_install

%post
systemd-sysusers iogate.conf || :
systemd-tmpfiles --create iogate.conf || :
%{?systemd_post:%systemd_post iogate-monitor.service}

%preun
if [ "$1" = 0 ]; then
  sh %{_datadir}/iogate/before-removal.sh || exit 1
fi
%{?systemd_preun:%systemd_preun iogate-monitor.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart iogate-monitor.service}

%files
%license COPYING
%{_bindir}/iogate
%dir %{_libdir}/iogate
%{_libdir}/iogate/burst_buffer_iogate.so
%{_libdir}/iogate/job_submit_iogate.so
%{_libdir}/iogate/libiogate-gate.so
%{_libdir}/iogate/select/
%{_datadir}/iogate/
%{_datadir}/doc/iogate/
%{_datadir}/bash-completion/completions/iogate
%{_mandir}/man?/iogate*
%{_prefix}/lib/systemd/system/iogate-monitor.service
%{_prefix}/lib/sysusers.d/iogate.conf
%{_prefix}/lib/tmpfiles.d/iogate.conf

# Every host that reads slurm.conf needs the folders in PluginDir, if only empty.
%files node
%license COPYING
%dir %{_libdir}/iogate
%dir %{_libdir}/iogate/select
%{_libdir}/iogate/iogate-brake
%{_libdir}/iogate/spank_iogate.so

%files client
%license COPYING
%{_bindir}/iogate
