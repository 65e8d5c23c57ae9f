// The sink of `serve`: all that it keeps of the periods so far.
#pragma once

#include <list>

#include "record/sinks/recent_periods.h"
#include "report/model/merger.h"

namespace stacktap {

class ServedProfiles final : public Sink {
 public:
  void take(const report::Profile& period) override;
  /// The process has ended, and its memory with it. The next period is another's.
  void finish(const report::Profile& last) override;

  /// Of the latest process alone.
  [[nodiscard]] report::Profile last_minute() const;

  /// Allocations and locks by stack, of every process so far, and what is live now. Scrapers subtract one from the
  /// next, so only what is live ever falls. As in Go, it bears the present time and has no duration: Parca files it
  /// under that time and takes one with a duration for a difference, and Alloy makes the duration from two such times.
  [[nodiscard]] report::Profile since_start() const;

  /// Adds up the periods from now until `end_span`. That gives nothing if there were none.
  using Span = std::list<std::optional<report::Merger>>::iterator;
  [[nodiscard]] Span begin_span() { return spans_.emplace(spans_.end()); }
  [[nodiscard]] std::optional<report::Profile> end_span(Span span);

 private:
  std::list<std::optional<report::Merger>> spans_;
  RecentPeriods recent_;
  report::Profile latest_;
  report::Profile since_start_;
  bool has_ended_ = true;
};

}  // namespace stacktap
