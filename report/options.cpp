#include "report/options.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <stdexcept>

#include "report/analysis/filters.h"
#include "report/analysis/time_range.h"
#include "report/outputs.h"
#include "report/source/source_files.h"
#include "report/views/sample_fields.h"

namespace stacktap::report {
namespace {

template <std::string ReportOptions::*Field>
void set_text(ReportOptions& options, std::string_view value) {
  options.*Field = value;
}

template <std::vector<std::string> ReportOptions::*Field>
void add_text(ReportOptions& options, std::string_view value) {
  (options.*Field).emplace_back(value);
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

void check_paths(const std::string& option, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code error;
    if (std::filesystem::exists(path, error)) continue;
    throw std::invalid_argument(fmt::format("{} needs a directory, and there is none at '{}'", option, path));
  }
}

constexpr std::array kOptions = {
    Option{"output", 'o', "VIEWS",
           "A comma list of summary, flat[=N], traces[=N], tree, heaviest, collapsed, breakdown[=N], source[=N], "
           "samples, activity; or one of json, csv, html, svg, pprof, speedscope",
           set_text<&ReportOptions::output>},
    Option{"file", 'f', "FILE",
           "Write the report here; an extension such as .html, .json or .stacktap picks the format",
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
    Option{"show-idle", 0, "", "Of a macOS sample report: keep the leaves that only wait",
           set_flag<&ReportOptions::show_idle>},
    Option{"lines", 0, "", "Show frames with file:line", set_flag<&ReportOptions::lines>},
    Option{"full-names", 0, "", "Keep C++ and Rust names whole", set_flag<&ReportOptions::full_names>},
    Option{"debug-dir", 0, "DIR", "Look here for debug files and unstripped binaries; may be repeated",
           add_text<&ReportOptions::debug_directories>},
    Option{"asm", 0, "", "With -o source: add the instructions", set_flag<&ReportOptions::assembly>},
    Option{"source-dir", 0, "DIR", "Look here for source files; may be repeated",
           add_text<&ReportOptions::source_directories>},
    Option{"source-map", 0, "OLD=NEW", "Find sources that moved from OLD to NEW; may be repeated",
           add_text<&ReportOptions::source_maps>},
    Option{"fields", 0, "FIELDS",
           "With -o samples: time, comm, pid, tid, cpu, weight, event, ip, sym, dso, srcline, srccode, insn, stack",
           set_text<&ReportOptions::fields>},
    Option{"focus", 0, "REGEX", "Only stacks with a frame that matches", set_text<&ReportOptions::focus>},
    Option{"ignore", 0, "REGEX", "No stack with a frame that matches", set_text<&ReportOptions::ignore>},
    Option{"hide", 0, "REGEX", "Leave out the frames that match", set_text<&ReportOptions::hide>},
    Option{"thread", 0, "THREAD", "Only threads with this id, or whose name matches", set_text<&ReportOptions::thread>},
    Option{"label", 0, "KEY=VALUE", "Only samples with this label; may be repeated", add_text<&ReportOptions::labels>},
    Option{"group", 0, "KEY", "Keep the values of this label apart", set_text<&ReportOptions::group>},
    Option{"reverse", 0, "", "Turn stacks over, for a tree of callers", set_flag<&ReportOptions::reverse>},
    Option{"from", 0, "TIME", "Start of the range: 10s from the start, -30s from the end, or 14:03:20",
           set_text<&ReportOptions::from>},
    Option{"to", 0, "TIME", "End of the range, which is left out", set_text<&ReportOptions::to>},
    Option{"times", 0, "", "With -o tree: list each leaf's sample times", set_flag<&ReportOptions::times>},
    Option{"clock", 0, "", "Print local dates in place of offsets", set_flag<&ReportOptions::clock>},
    Option{"step", 0, "TIME", "With -o activity or csv: a table for each step of this length",
           set_text<&ReportOptions::step>},
    Option{"by", 0, "LEVELS", "With -o activity or csv: total, cpu, process, thread, process/cpu, thread/cpu",
           set_text<&ReportOptions::by>},
    Option{"sort", 0, "COLUMN", "With -o activity: cpu, faults, io-wait, io-ops, io-bytes or id",
           set_text<&ReportOptions::sort>},
    Option{"pivot", 0, "COLUMN", "With -o csv: a row per step, of actual or wanted CPU ms",
           set_text<&ReportOptions::pivot>},
    Option{"wide", 0, "", "With -o activity: every column", set_flag<&ReportOptions::wide>},
};

}  // namespace

std::span<const Option> option_table() { return kOptions; }

void validate(const ReportOptions& options) {
  static_cast<void>(choose_outputs(options));
  check_filter_options(options);
  check_time_options(options);
  static_cast<void>(parse_sample_fields(options.fields));
  for (const std::string& map : options.source_maps) check_source_map(map);
  check_paths("--debug-dir", options.debug_directories);
  check_paths("--source-dir", options.source_directories);
}

bool wants_recording(const ReportOptions& options) {
  return choose_outputs(options).front().output->name == "recording";
}

bool wants_binary(const ReportOptions& options) {
  return choose_outputs(options).front().output->kind == OutputKind::binary_format;
}

}  // namespace stacktap::report
