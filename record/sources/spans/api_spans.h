// The spans that programs end through the C API, drained from the store's rings.
#pragma once

#include <unordered_map>

#include "record/sources/source.h"
#include "record/sources/spans/period_spans.h"

namespace stacktap {

class ApiSpans final : public Source {
 public:
  explicit ApiSpans(Targets& targets) : targets_(targets) {}

  std::uint64_t sample() override;
  void catch_up() override { sample(); }
  void fill(SnapshotBuilder& part) override;
  void forget_part() override { spans_ = {}; }
  void forget_period(std::uint64_t /*time*/) override { lost_ = 0; }

 private:
  void take(const store::SpanRecord& record, std::uint64_t time);
  [[nodiscard]] const std::string& name_of(store::Id id);

  Targets& targets_;
  std::array<store::Ring<store::SpanRecord>::Cursor, store::kSpanRings> cursors_{};
  std::unordered_map<store::Id, std::string> names_;
  PeriodSpans spans_;
  std::uint64_t lost_ = 0;
};

}  // namespace stacktap
