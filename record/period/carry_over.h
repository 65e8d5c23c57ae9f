// What outlasts a part of a profile, after which the store's ids of stacks and threads are used again.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "core/store/store.h"
#include "core/unwind/frame_buffer.h"

namespace stacktap {

/// No stack has more, so this ends a cycle in scribbled memory.
inline constexpr std::size_t kMostNodesInStack = 2 * unwind::kMostFramesKept / store::NodeRecord::kFrames;

struct LiveAmount {
  store::Account account;
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
};

/// What was allocated, in this part or before, and not freed.
[[nodiscard]] std::vector<LiveAmount> live_amounts(const store::Store& store);

/// Leaf first. Unlike the id of a stack, they mean the same in every part.
[[nodiscard]] std::vector<store::Id> locations_of(const store::Store& store, store::Id stack);

/// A process's id, and a tid in its namespace.
using ThreadKey = std::pair<store::Id, pid_t>;

/// A record of each thread, with a name if one has it.
[[nodiscard]] std::map<ThreadKey, store::Id> thread_records(const store::Store& store);

/// Copies from a view of the store at one part to the view at the next.
class CarryOver {
 public:
  CarryOver(const store::Store& from, const store::Store& to) : from_(from), to_(to) {}

  [[nodiscard]] store::InternedStack stack(store::InternedStack stack) const;
  [[nodiscard]] store::Account account(store::Account account);
  void live_blocks();

 private:
  const store::Store& from_;
  const store::Store& to_;
  std::unordered_map<store::Id, store::Id> threads_;
};

}  // namespace stacktap
