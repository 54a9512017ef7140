#pragma once

// Translates Slurm's job records for the queue engine.

#include "gate/queue/host.hpp"

#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// One record alone.
JobView view_of(const job_record_t* job, const Site& site);
/// For a heterogeneous job's waiting leader, all the components together: they start as one.
JobView view_of_whole(job_record_t* job, const Site& site);
JobView::Wait wait_of(const job_record_t* job);

}  // namespace iogate::ctld
