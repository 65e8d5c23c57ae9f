#include "record/period/placed_wait.h"

#include "record/period/carry_over.h"
#include "record/period/sample_labels.h"

namespace stacktap {

PlacedWait::PlacedWait(Targets& targets, store::Id process, const ThreadLook& look, store::InternedStack stack)
    : wait(look.wait), locations(locations_of(targets.store, stack.id)) {
  if (look.call && look.call->number >= 0) wait.call = name_of_call(look.call->number);
  if (process == store::kNoId) return;
  if (const store::Id record = targets.stacks.add_thread(process, look.thread.tid))
    thread = targets.store.threads()[record];
  if (look.address != 0) variable = targets.stacks.variable_at(process, look.address);
}

}  // namespace stacktap
