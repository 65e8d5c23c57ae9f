// Watches the targets for the condition of `--trigger`.
#pragma once

#include <deque>
#include <optional>
#include <string_view>

#include "record/processes/tracked_processes.h"

namespace stacktap {

struct TriggerCondition {
  enum class Measure : std::uint8_t { cpu, memory };
  Measure measure = Measure::cpu;
  double above = 0;  ///< Cores, or resident bytes.

  /// `cpu>80%` or `rss>2G`. Throws std::invalid_argument.
  [[nodiscard]] static TriggerCondition parse(std::string_view text);
};

class Trigger {
 public:
  explicit Trigger(TriggerCondition condition) : condition_(condition) {}

  /// True when the condition comes to hold, and not again until it has not held for two seconds.
  [[nodiscard]] bool fires(const TrackedProcesses& processes);
  /// The same for one reading: of resident bytes, or of all the CPU time so far.
  [[nodiscard]] bool fires(std::uint64_t time, std::uint64_t reading);

 private:
  struct Reading {
    std::uint64_t time;
    std::uint64_t cpu;
  };
  [[nodiscard]] double cores_in_use(Reading latest);

  TriggerCondition condition_;
  std::deque<Reading> readings_;
  std::uint64_t next_look_ = 0;
  std::optional<std::uint64_t> last_held_;
};

}  // namespace stacktap
