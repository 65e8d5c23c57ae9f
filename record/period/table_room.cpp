#include "record/period/table_room.h"

#include <sys/mman.h>
#include <unistd.h>

namespace stacktap {
namespace {

/// Of nodes, of totals and of threads. The first two take 1.5 MB in each half, and last 16 busy threads for half a
/// second if no stack of 80 frames comes twice.
constexpr std::array<store::Id, 3> kUsualEntries{16'384, 8192, 8192};

std::array<store::Id, 3> entries_taken(const store::Store& part) {
  return {part.nodes().end(), part.totals().end(), part.half_header().threads_taken};
}

template <class Entry>
void release_beyond(const store::InternTable<Entry>& table, store::Id usual, store::Id end) {
  if (end <= usual) return;
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t from = (reinterpret_cast<std::uintptr_t>(table.at(usual)) + page - 1) & ~(page - 1);
  const std::uintptr_t to = reinterpret_cast<std::uintptr_t>(table.at(end - 1)) & ~(page - 1);
  if (from < to) madvise(reinterpret_cast<void*>(from), to - from, MADV_REMOVE);
}

}  // namespace

TableRoom::TableRoom(const store::Store& part) : carried_(entries_taken(part)) {}

bool TableRoom::is_short(const store::Store& part) const {
  const std::array<store::Id, 3> capacities{part.nodes().capacity(), part.totals().capacity(),
                                            static_cast<store::Id>(part.threads().size())};
  const auto taken = entries_taken(part);
  for (std::size_t table = 0; table < taken.size(); ++table) {
    const store::Id carried = std::min(carried_[table], capacities[table]);
    // Carrying costs time, so a part takes in at least as much as it began with, if the table has the room.
    const store::Id allowance = std::min(std::max(kUsualEntries[table], carried), (capacities[table] - carried) / 3);
    if (taken[table] > carried + allowance && carried < capacities[table] / 4 * 3) return true;
  }
  return false;
}

void empty_tables(const store::Store& part) {
  const auto taken = entries_taken(part);
  part.clear_part();
  // A part ends a little after it has its usual entries, and those pages would only be asked for again.
  release_beyond(part.nodes(), kUsualEntries[0] / 4 * 5, taken[0]);
  release_beyond(part.totals(), kUsualEntries[1] / 4 * 5, taken[1]);
}

}  // namespace stacktap
