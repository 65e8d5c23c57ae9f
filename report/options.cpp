#include "report/options.h"

#include <array>
#include <stdexcept>

#include "report/analysis/filters.h"
#include "report/outputs.h"

namespace stacktap::report {
namespace {

template <std::string ReportOptions::*Field>
void set_text(ReportOptions& options, std::string_view value) {
  options.*Field = value;
}

/// A flag comes bare from the command line, and bare or with a value from `STACKTAP`.
template <bool ReportOptions::*Field>
void set_flag(ReportOptions& options, std::string_view value) {
  const bool on = value.empty() || value == "true" || value == "1";
  if (!on && value != "false" && value != "0") {
    throw std::invalid_argument("'" + std::string(value) + "' is no value for a flag: give none, or true or false");
  }
  options.*Field = on;
}

void set_states(ReportOptions& options, std::string_view value) {
  check_states(value);
  options.states = value;
}

constexpr std::array kOptions = {
    Option{"output", 'o', "VIEWS",
           "A comma list of summary, flat[=N], traces[=N], tree, collapsed, breakdown[=N]; or json",
           set_text<&ReportOptions::output>},
    Option{"file", 'f', "FILE", "Write the report here; .txt, .json, .collapsed, .folded or .stacktap picks the format",
           set_text<&ReportOptions::file>},
    Option{"threads", 't', "", "Keep threads apart", set_flag<&ReportOptions::threads>},
    Option{"processes", 0, "", "Keep processes apart", set_flag<&ReportOptions::processes>},
    Option{"total", 0, "", "Give collapsed values in the event's unit, not in samples",
           set_flag<&ReportOptions::total>},
    Option{"modules", 0, "", "Show frames as module`function", set_flag<&ReportOptions::modules>},
    Option{"live", 0, "", "With -e alloc: only what was not freed. Give it when recording, too",
           set_flag<&ReportOptions::live>},
    Option{"state", 0, "STATES", "With -e wall: only running, runnable, sleeping, disk or sleeping:SYSCALL",
           set_states},
    Option{"hide-idle", 0, "", "With -e wall: drop threads that only wait for work",
           set_flag<&ReportOptions::hide_idle>},
};

}  // namespace

std::span<const Option> option_table() { return kOptions; }

void validate(const ReportOptions& options) { static_cast<void>(choose_outputs(options)); }

bool wants_recording(const ReportOptions& options) {
  return choose_outputs(options).front().output->write == write_recording;
}

bool wants_binary(const ReportOptions& options) {
  return choose_outputs(options).front().output->kind == OutputKind::binary_format;
}

}  // namespace stacktap::report
