// With `--live`: when each sampled block was allocated and freed, and what memory the processes had meanwhile.
#pragma once

#include <map>
#include <unordered_map>

#include "record/period/carry_over.h"
#include "record/sources/source.h"
#include "report/model/heap_history.h"

namespace stacktap {

class HeapWatcher final : public Source {
 public:
  explicit HeapWatcher(const Targets& targets) : targets_(targets), start_(targets.store.settings().start_time) {}

  void update() override;
  std::uint64_t sample() override;
  void catch_up() override;
  void fill(SnapshotBuilder& part) override;
  void forget_part() override;
  void forget_period(std::uint64_t time) override;

 private:
  using Blocks = std::unordered_map<std::uint64_t, store::BlockRecord>;  ///< By address.
  /// The key of a stack, a thread, labels, and whether the stack is cut short.
  using Origin = std::tuple<std::uint64_t, ThreadKey, store::Id, bool>;

  void take(const store::BlockRecord& record);
  void end_block(const store::BlockRecord& block, std::uint64_t time);
  void end_blocks_of_processes(std::uint64_t time);
  void read_memory(std::uint64_t time);
  [[nodiscard]] report::Lifetime lifetime_of(const store::BlockRecord& block);

  const Targets& targets_;
  store::Ring<store::BlockRecord>::Cursor cursor_;
  std::map<store::Id, Blocks> live_;  ///< By process.
  std::size_t live_count_ = 0;
  std::size_t most_live_ = 0;
  bool has_gap_ = false;  ///< Some blocks were allocated while nothing was sampled, or their records were lost.

  // Of the current period.
  std::uint64_t start_;
  std::uint64_t next_reading_ = 0;
  std::uint64_t restarted_at_ = 0;

  // Of the current part.
  std::map<Origin, report::Index> origins_;  ///< A lifetime's place is one of these numbers.
  report::LifetimeList freed_;
  std::vector<report::MemoryReading> memory_;
};

}  // namespace stacktap
