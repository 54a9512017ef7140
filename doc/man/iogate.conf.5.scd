iogate.conf(5)

# NAME

iogate.conf - storage elements, monitors and rules for iogate

# DESCRIPTION

The file lies beside *slurm.conf*(5) and has its syntax: _Key_=_Value_ pairs,
with keys in any letter case, "#" before a comment, quotes around a value with
spaces, and a backslash to continue a line. Lists are separated by commas, and
times are in seconds.

*iogate check* validates the file and *scontrol reconfigure* applies it. A bad
file is logged with its line and cause, and the last good one stays in use.

A job costs its IO weight times its CPUs, or else its IOStreams, in _slots_.
_Load_ is scaled so that 1.0 is the optimum of a storage element (SE).

This page lists the keys. The manual in share/doc/iogate explains them.

# IN SLURM.CONF

```
JobSubmitPlugins=iogate
BurstBufferType=burst_buffer/iogate
SchedulerParameters=iogate_low=0.6,iogate_high=1.0
```

*PluginDir* must name iogate's plugin folder before Slurm's own. These keys go
in *SchedulerParameters*:

*iogate_mode*
	enforce (default), observe (decide and report, but affect no job) or off.

*iogate_low*, *iogate_high*
	Under the first an SE is underused (0.6). At or over the second no IO-bound
	job starts (1.0). *Controller=auto* lets the cluster's own jobs take the load
	to 1.25 times the second.

*iogate_cpu_bound*
	The weight at or under which a job is never held for load (0.1).

*iogate_max_wait*
	After this time held jobs trickle out, even to a busy SE (3600).

*iogate_same_file*, *iogate_same_file_window*
	Starts allowed per file, per this time (10). If the first is not set, six
	starts are spaced evenly over that time, and *Controller=auto* adjusts that pace.

*iogate_same_file_running*
	Running jobs allowed per file (no limit).

*iogate_burst*
	Starts per window of one user's IO-bound jobs that name no file (20, or a
	quarter of the budget if that is more; no limit where the nodes are the
	monitor).

*iogate_node_slots*
	Slots per node (no limit). Needs the select wrapper.

*iogate_boost*
	Priority added to a job of weight 1 while its SE is underused (10000).

# GLOBAL KEYS

*StateDir*
	Where slurmctld and the monitor exchange files (/var/lib/iogate).

*PollInterval*, *StaleAfter*
	The time between readings (5), and until a reading no longer counts (30).
	While polls fail, the last good reading stands for that long. Then the load
	is unknown and *FallbackSlots* applies.

*DefaultIOWeight*
	The weight of a job that nothing else weighs (0).

*IntensityScale*
	The ioIntensity, in kB/s per core, that is weight 1 (1000).

*BadTag*
	refuse (default) or warn.

*ReplicaChoice*
	best (default) or random, for a job that lists several SEs.

*Learn*
	Which jobs take a measured cost: no, untagged (default) or correct. It needs
	*JobService*.

*LearnMinJobs*, *LearnMinTime*, *LearnMaxAge*, *LearnStreamRate*
	How many measured jobs it takes, how long each must run, how long it counts,
	and the bytes per second of one healthy stream.

*Listen*, *MetricsFile*
	Where the monitor serves Prometheus metrics, as [_address_:]_port_, and where
	it writes them.

*JobService*
	_host_:_port_, where the monitor takes reports from nodes and answers *iogate
	top*. With a backup controller, list up to four: each monitor takes the first
	that is its host's. If it is not set, no port is opened.

*MonitorUser*
	The user that the monitor runs as (iogate). Commands trust a job service that
	runs as this user, SlurmUser or root.

*RecordSize*, *RecordMaxAge*
	The bytes that the record of jobs may take (4G), and the seconds for which it
	keeps a job (30 days).

*HistoryInterval*, *HistorySize*
	How often the monitor records the gate's state, and how many bytes it keeps.

*IncidentCommand*
	A program and its arguments, which the monitor runs without a shell when an
	overload begins and when it ends. It gets the facts as one line of JSON on its
	input, and is killed after 30 seconds.

# STORAGE ELEMENTS

*StorageName*=_name_ starts a line that defines an SE.

*Default*
	yes for the SE of jobs that name none. A site's only SE is the default.

*Alias*
	Other names by which tags may call it.

*Prefix*, *Root*
	Paths or URLs under which files belong to it. A Root is the site's own, and
	is no part of a file's logical name.

*Brake*
	With yes, the jobs of its heaviest users run in turns while they overload it
	(no). Their time limits grow by the time that they lose. This needs
	*JobService*, the node plugin and, under cgroup v2, proctrack/cgroup.

*Mount*
	Absolute paths. A job's traffic with files under them is this SE's.

*Hosts*
	Names, addresses or networks, each with an optional port, such as
	fs1,10.1.0.0/24,door:1094. A job's traffic with these peers is this SE's.

*Slots*, *FallbackSlots*
	The budget, or a controller's ceiling; and the budget while load is unknown.

*Low*, *High*
	Replace iogate_low and iogate_high.

*Pace*
	The part of the budget that may start between two readings (0.25, or 1 under
	*Controller=auto*).

*Shares*
	_vo_:_percent_ pairs, which bind only under contention.

*UserShares*
	*no* keeps Slurm's order at the gate, in place of equal shares for users (yes).

*AllowVos*
	The VOs that may name this SE in their tags (all).

*SameFile*, *LeaderTime*
	pace (default), or leader: one job warms the cache for this time, and the
	rest follow together.

*PrestageCommand*, *PrestageConcurrency*
	A command run once per file of the held jobs near the front, and how many run
	at once (4).

*Controller*
	threshold (the default with Slots) keeps Slots; auto (the default without)
	finds the budget at which throughput peaks;
	score follows the jobs' success and needs no monitor.

*InitialSlots*, *MinSlots*
	Where auto starts, and its floor.

*Throttle*, *InitialRawScore*, *MaxRawScore*, *FillTo*
	The parameters of score.

*FailureCodes*
	Exit codes and ranges by which a job says that the storage failed it.

# MONITORS

These keys go on the line of an SE, a resource or a server.

*Monitor*
	nodes, json, command, prometheus, metrics, xrootd, dcache, cgroup or none.
	With *JobService*, the default for an SE that has *Mount* or *Hosts* is nodes:
	the load is how much its jobs' streams are slowed. Beside *Slots*, that load
	holds jobs only if the line names the monitor.

*Url*, *Command*, *Cgroup*
	What to read.

*LoadPath*, *ThroughputPath*, *StreamsPath*, *BytesPath*, *TimePath*
	JSON Pointers, for json and command.

*LoadQuery*, *ThroughputQuery*, *StreamsQuery*, *AgeQuery*
	PromQL, for prometheus.

*LoadMetric*, *ThroughputMetric*, *StreamsMetric*
	Series selectors, for metrics.

*Queues*
	The mover queues that count, for dcache.

*CgroupLoad*
	io (default) or cpu, for cgroup.

*OptimalLoad*, *OptimalStreams*, *OptimalThroughput*
	The figure at which the load is 1.0.

*Timeout*, *MaxAge*, *RateWindow*
	The deadline of a poll, the age at which data is stale, and the time over
	which a counter's rate is taken.

*RenewedEvery*
	How often a slow source collects its figures (60 for dcache, or else 0).

*ThroughputUnit*
	Bytes in one unit of the source's throughput.

*Combine*, *MinServers*
	How several loads become one: max (default), mean, sum, median, or a percentile
	from p1 to p100. And how many servers must answer (all).

*TokenFile*, *CaFile*, *CaDir*, *CertFile*, *KeyFile*
	A bearer token, authorities to trust, and a client certificate.

# OTHER LINES

*ServerName*=_name_ *Storage*=_se_
	One of several servers that make an SE. It takes the monitor keys that it
	lacks from the SE's line.

*ResourceName*=_name_ *Tag*=_attribute_ *MetadataOf*=_SE_
	Another resource, which jobs weigh with that attribute, or to which their
	measured metadata streams on that SE are charged. It needs either.
	It takes an SE's keys
	for budget, thresholds, shares, controller and monitor.

*VoName*=_name_ *Account*=_list_ *Group*=_list_
	The Slurm accounts and Unix groups of a VO, if not those of its name.

*RuleName*=_name_
	Gives *IOWeight* or *IOStreams*, and *Storage*, to jobs whose tag lacks them.
	*MinIOWeight* is a floor that no tag can undercut. It matches by *Vo*, *JobType*, *Account*,
	*Partition*, *Qos*, *JobName*, *Comment*, *License* and *WorkDir*, which take patterns,
	and by *User*. With *Brake*=no its jobs are never paused.

*NodeName*=_hostlist_ *Slots*=_number_
	Replaces iogate_node_slots for these nodes.

# IN PLUGSTACK.CONF

These options follow the path of spank_iogate.so.

*service*=_host_:_port_
	The job service's addresses, as in *JobService*.

*monitor_user*=_name_
	*MonitorUser*, for a node with no iogate.conf.

*no_sockets*
	TCP traffic does not count as storage traffic.

*io_weight*, *io_weight*=_light_:_heavy_
	Sets the cgroup IO weight for jobs of weight 0 and 1 (50:500).

# EXAMPLE

```
StorageName=se1 Slots=200 Monitor=xrootd \\
  Url=root://se1.example.org OptimalStreams=300
RuleName=pilots JobName=pilot* IOWeight=0.3
```

# SEE ALSO

*iogate*(1), *slurm.conf*(5), and share/doc/iogate/iogate.conf.example.
