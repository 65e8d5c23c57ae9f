// The spans that a source has gathered for the current period.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/period/snapshot_builder.h"

namespace stacktap {

class PeriodSpans {
 public:
  /// Its calls end on CLOCK_MONOTONIC, and have their threads from `thread`.
  [[nodiscard]] report::Span& span(std::string_view name, report::SpanMethod method);
  /// `tid` is in the target's namespace. `name()` is called if the thread is new.
  template <class Name>
  [[nodiscard]] report::Index thread(store::Id process, pid_t tid, Name name) {
    const auto [entry, is_new] = indexes_.try_emplace({process, tid}, static_cast<report::Index>(threads_.size()));
    if (is_new) threads_.push_back({process, tid, name()});
    return entry->second;
  }
  [[nodiscard]] std::size_t size() const { return spans_.size(); }

  void fill(SnapshotBuilder& part) const;

 private:
  struct Thread {
    store::Id process;
    pid_t tid;
    std::string name;
  };

  std::vector<report::Span> spans_;
  std::vector<Thread> threads_;
  std::map<std::pair<store::Id, pid_t>, report::Index> indexes_;
};

}  // namespace stacktap
