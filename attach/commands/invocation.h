// What the user asked for, on the command line or in `STACKTAP`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/options/settings.h"
#include "record/recorder/schedule_options.h"
#include "report/diff/diff_options.h"
#include "report/options.h"

namespace stacktap {

struct Invocation {
  std::vector<std::string> operands;                            ///< The targets, the command to launch, or the files.
  std::vector<std::pair<std::string_view, std::string>> given;  ///< Each option's name and value, in order.
  std::optional<std::uint64_t> duration;                        ///< Nanoseconds.
  std::uint64_t delay = 0;
  std::uint64_t loop = 0;
  std::size_t keep = 0;
  std::string trigger;
  std::string listen = "6060";
  bool trust_seccomp = false;
  report::ReportOptions report;  ///< Its `event` is also what to record.
  report::DiffOptions diff;

  [[nodiscard]] ScheduleOptions schedule() const { return {duration, delay, loop, keep, trigger}; }
  [[nodiscard]] ScheduleOptions background_schedule() const { return {duration, delay, loop, keep, trigger, true}; }
  [[nodiscard]] bool is_continuous() const { return loop != 0 || !trigger.empty(); }

  /// Throws std::invalid_argument if the options make no plan, or ask for a report that its recording could not give,
  /// and std::runtime_error if the plan cannot work here.
  [[nodiscard]] Plan plan() const;
};

/// Groups of options, which a command takes or does not.
enum OptionGroup : std::uint8_t {
  kSampling = 1U << 0U,
  kAttaching = 1U << 1U,
  kReporting = 1U << 2U,
  kComparing = 1U << 3U,
  kTargeting = 1U << 4U,
  kServing = 1U << 5U,
  kScheduling = 1U << 6U,
  kAlways = 0xff
};

/// The one declaration of an option, for the command line, `STACKTAP`, the C API, the help, the man page and
/// completion.
struct OptionInfo : OptionSpec {
  unsigned groups;
  std::function<void(Invocation&, std::string_view value)> read;  ///< Empty if only the plan needs the value.

  /// Throws std::invalid_argument on a wrong value.
  void apply(Invocation& invocation, std::string_view value) const;
};
[[nodiscard]] const std::vector<OptionInfo>& all_options();

/// Reads the value of `STACKTAP`. Throws std::invalid_argument.
[[nodiscard]] Invocation parse_settings(std::string_view settings);

}  // namespace stacktap
