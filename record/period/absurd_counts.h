// Keeps what a program has scribbled on the store from overflowing a report's sums.
#pragma once

#include "report/model/run.h"

namespace stacktap {

/// No real count comes near overflowing. Sets each that does to 0, and then adds a note.
void clear_absurd_counts(report::Run& run);

}  // namespace stacktap
