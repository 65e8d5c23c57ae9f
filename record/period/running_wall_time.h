// The time that threads ran, which `wall` takes from the samples of `cpu`.
#pragma once

#include "report/model/run.h"

namespace stacktap {

/// Moves the samples of the event `cpu` to `wall`, labelled as running. With `keeps_cpu` it copies them; without, `cpu`
/// must be the last event, and is removed.
void make_cpu_part_of_wall(report::Run& run, report::Index cpu, report::Index wall, bool keeps_cpu);

}  // namespace stacktap
