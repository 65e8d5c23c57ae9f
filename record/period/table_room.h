// Keeps the store's tables from filling, and the memory that they take in the targets small.
#pragma once

#include "core/store/store.h"

namespace stacktap {

/// Tells when the store should turn to its other half.
class TableRoom {
 public:
  /// `part` has only what was carried over to it.
  explicit TableRoom(const store::Store& part);

  [[nodiscard]] bool is_short(const store::Store& part) const;

 private:
  std::array<store::Id, 3> carried_;  ///< Nodes, totals and threads.
};

/// Clears the tables of a part that nobody writes to, and gives back the pages that a usual part does not need.
void empty_tables(const store::Store& part);

}  // namespace stacktap
