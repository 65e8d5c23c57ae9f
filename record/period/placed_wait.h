// A thread's wait with its stack, in terms of the store that hold in every period.
#pragma once

#include "record/period/targets.h"
#include "record/waits/thread_look.h"

namespace stacktap {

struct PlacedWait {
  /// `process` is kNoId for a thread that is none of the targets'. `stack` is of the current period.
  PlacedWait(Targets& targets, store::Id process, const ThreadLook& look, store::InternedStack stack);

  report::ThreadWait wait;
  store::ThreadRecord thread{};
  std::vector<store::Id> locations;   ///< Leaf first.
  store::Id variable = store::kNoId;  ///< The location of the object, if that is among a module's variables.
};

}  // namespace stacktap
