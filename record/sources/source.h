// What adds samples or facts to a profile's periods.
#pragma once

#include "record/period/snapshot_builder.h"

namespace stacktap {

/// The recorder calls its sources in the order that they were added, on the thread that samples. So none may take long.
class Source {
 public:
  static constexpr std::uint64_t kNever = UINT64_MAX;

  Source() = default;
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// After each update of the tracked processes: every few milliseconds, and less often with thousands of threads.
  virtual void update() {}

  /// Each time that the recorder wakes. Returns the time by which it must wake again.
  virtual std::uint64_t sample() { return kNever; }

  /// Brings all up to now, whatever it costs, since a look, the end of a period or the end follows.
  virtual void catch_up() {}

  /// The store has just turned to the part after `closed`, in which ids of stacks and threads mean something else. If
  /// the period ends too, `period_end` says when. `fill` follows, for `closed`.
  virtual void enter_part(const store::Store& /*closed*/, std::optional<std::uint64_t> /*period_end*/) {}

  /// Adds what is not in the store's totals: amounts that no earlier part has, and notes for the whole period so far. A
  /// part that is not closed may be filled again later.
  virtual void fill(SnapshotBuilder& /*part*/) {}

  /// The closed part will not be filled again.
  virtual void forget_part() {}

  /// Follows `forget_part` if the period has ended too, at `time`.
  virtual void forget_period(std::uint64_t /*time*/) {}

  /// Sampling is about to end.
  virtual void wind_down() {}

  /// Sampling has ended at `time`. Only `fill` is called after this.
  virtual void stop(std::uint64_t /*time*/) {}
};

}  // namespace stacktap
