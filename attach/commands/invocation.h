// What the user asked for, on the command line or in `STACKTAP`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/options/plan.h"
#include "report/diff/diff_options.h"
#include "report/options.h"

namespace stacktap {

struct Invocation {
  std::vector<std::string> operands;  ///< The target, the command to launch, or the files.
  std::string interval;
  std::string frames;
  std::string signal;
  std::optional<std::uint64_t> duration;  ///< Nanoseconds.
  std::uint64_t delay = 0;
  std::uint64_t loop = 0;
  std::size_t keep = 0;
  std::string trigger;
  std::string listen = "6060";
  bool no_children = false;
  bool trust_seccomp = false;
  report::ReportOptions report;  ///< Its `event` is also what to record.
  report::DiffOptions diff;

  [[nodiscard]] bool is_continuous() const { return loop != 0 || !trigger.empty(); }

  /// Throws std::invalid_argument if the options make no plan, and std::runtime_error if it cannot work here.
  [[nodiscard]] Plan plan() const;
};

/// Groups of options, which a command takes or does not.
enum OptionGroup : std::uint8_t {
  kSampling = 1U << 0U,
  kAttaching = 1U << 1U,
  kReporting = 1U << 2U,
  kComparing = 1U << 3U,
  kServing = 1U << 5U,
  kScheduling = 1U << 6U,
  kAlways = 0xff
};

struct OptionInfo {
  std::string_view name;
  char letter;
  std::string_view value_name;  ///< Empty for a flag.
  std::string_view help;
  unsigned groups;
  std::function<void(Invocation&, std::string_view value)> apply;
};
[[nodiscard]] const std::vector<OptionInfo>& all_options();

/// Reads the value of `STACKTAP`. Throws std::invalid_argument.
[[nodiscard]] Invocation parse_settings(std::string_view settings);

}  // namespace stacktap
