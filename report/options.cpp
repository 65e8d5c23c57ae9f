#include "report/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <stdexcept>
#include <tuple>

#include "report/analysis/activity/activity_query.h"
#include "report/analysis/filters/filters.h"
#include "report/analysis/spans/span_summary.h"
#include "report/analysis/time/time_range.h"
#include "report/outputs.h"
#include "report/source/source_files.h"
#include "report/views/sample_fields.h"

namespace stacktap::report {
namespace {

void assign(std::string& field, std::string_view value) { field = value; }
void assign(std::vector<std::string>& field, std::string_view value) { field.emplace_back(value); }

/// A flag comes bare from the command line, and bare or with a value from `STACKTAP`.
void assign(bool& field, std::string_view value) {
  field = value.empty() || value == "true" || value == "1";
  if (!field && value != "false" && value != "0") {
    throw std::invalid_argument("'" + std::string(value) + "' is no value for a flag: give none, or true or false");
  }
}

template <class Group, class Type>
Type& field_of(ReportOptions& options, Type Group::*field) {
  return std::get<Group&>(
             std::tie(options, options.tree, options.filter, options.time, options.sources, options.activity)).*
         field;
}

template <auto Field>
void set(ReportOptions& options, std::string_view value) {
  assign(field_of(options, Field), value);
}

void set_states(ReportOptions& options, std::string_view value) {
  check_states(value);
  options.filter.states = value;
}

void set_mine(ReportOptions& options, std::string_view value) {
  options.filter.mine = value == "false" ? std::nullopt : std::optional<std::string>(value == "true" ? "" : value);
}

void set_runtime_frames(ReportOptions& options, std::string_view value) {
  if (value != "show" && value != "hide")
    throw std::invalid_argument(fmt::format("--runtime-frames takes show or hide, not '{}'", value));
  options.filter.runtime_frames = value == "show";
}

void set_sort(ReportOptions& options, std::string_view value) {
  options.tree.by_total = value == "total";
  options.activity.sort = value == "self" || value == "total" ? "" : value;
}

void check_combination(const ReportOptions& options) {
  if (!options.activity.pivot.empty() && !asks_for(options, {"csv"}))
    throw std::invalid_argument("--pivot shapes a spreadsheet: add -o csv");
  if (options.time.times && !asks_for(options, {"tree"}))
    throw std::invalid_argument("--times is for the tree: add -o tree");
  const bool shapes_table =
      !options.activity.step.empty() || !options.activity.by.empty() || !options.activity.sort.empty();
  if (shapes_table && !asks_for(options, {"recording", "activity", "csv"}))
    throw std::invalid_argument(
        "--step, --by and a --sort other than self or total shape the activity table: add -o activity or -o csv");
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
           "Any of overview, summary, flat[=N], traces[=N], tree, heaviest, collapsed, breakdown[=N], spans[=N], "
           "samples, source[=N], growth[=N], activity; or one of json, csv, html, svg, pprof, speedscope, firefox, "
           "brstack",
           set<&ReportOptions::output>},
    Option{"file", 'f', "FILE",
           "Write the report here; an extension such as .html, .json or .stacktap picks the format",
           set<&ReportOptions::file>},
    Option{"mine", 0, "[REGEX]", "End each stack at your own code; REGEX overrides the guess of what that is",
           set_mine},
    Option{"threads", 't', "", "Keep threads apart", set<&TreeOptions::threads>},
    Option{"processes", 0, "", "Keep processes apart", set<&TreeOptions::processes>},
    Option{"total", 0, "", "Give collapsed values in the event's unit, not in samples", set<&ReportOptions::total>},
    Option{"modules", 0, "", "Show frames as module`function", set<&TreeOptions::modules>},
    Option{"state", 0, "STATES", "With -e wall: only running, runnable, sleeping, disk, gil or sleeping:SYSCALL",
           set_states},
    Option{"hide-idle", 0, "", "With -e wall: drop threads that only wait for work", set<&FilterOptions::hide_idle>},
    Option{"show-idle", 0, "", "Of a macOS sample report: keep the leaves that only wait",
           set<&FilterOptions::show_idle>},
    Option{"lines", 0, "", "Show frames with file:line", set<&TreeOptions::lines>},
    Option{"full-names", 0, "", "Keep C++ and Rust names whole", set<&TreeOptions::full_names>},
    Option{"debug-dir", 0, "DIR", "Look here for debug files and unstripped binaries; may be repeated",
           set<&SourceOptions::debug_directories>},
    Option{"asm", 0, "", "With -o source: add the instructions", set<&SourceOptions::assembly>},
    Option{"source-dir", 0, "DIR", "Look here for source files; may be repeated",
           set<&SourceOptions::source_directories>},
    Option{"source-map", 0, "OLD=NEW", "Find sources that moved from OLD to NEW; may be repeated",
           set<&SourceOptions::source_maps>},
    Option{"fields", 0, "FIELDS",
           "With -o samples: time, comm, pid, tid, cpu, weight, event, ip, sym, dso, srcline, srccode, insn, stack, "
           "trace",
           set<&ReportOptions::fields>},
    Option{"focus", 0, "REGEX", "Only stacks with a frame that matches", set<&FilterOptions::focus>},
    Option{"ignore", 0, "REGEX", "No stack with a frame that matches", set<&FilterOptions::ignore>},
    Option{"hide", 0, "REGEX", "Leave out the frames that match", set<&FilterOptions::hide>},
    Option{"runtime-frames", 0, "show|hide",
           "An interpreter's own native frames; views hide them, and formats for programs keep them",
           set_runtime_frames},
    Option{"thread", 0, "THREAD", "Only threads with this id, or whose name matches", set<&FilterOptions::thread>},
    Option{"label", 0, "KEY=VALUE", "Only samples with this label; may be repeated", set<&FilterOptions::labels>},
    Option{"slower-than", 0, "LIMIT", "Only samples inside calls of a span that took longer: 20ms, or p99",
           set<&FilterOptions::slower_than>},
    Option{"group", 0, "KEY", "Keep the values of this label apart", set<&TreeOptions::group>},
    Option{"reverse", 0, "", "Turn stacks over, for a tree of callers", set<&TreeOptions::reverse>},
    Option{"from", 0, "TIME", "Start of the range: 10s from the start, -30s from the end, or 14:03:20",
           set<&TimeOptions::from>},
    Option{"to", 0, "TIME", "End of the range, which is left out", set<&TimeOptions::to>},
    Option{"times", 0, "", "With -o tree: list each leaf's sample times", set<&TimeOptions::times>},
    Option{"clock", 0, "", "Print local dates in place of offsets", set<&TimeOptions::clock>},
    Option{"step", 0, "TIME", "With -o activity or csv: a table for each step of this length",
           set<&ActivityOptions::step>},
    Option{"by", 0, "LEVELS", "With -o activity or csv: total, cpu, process, thread, process/cpu, thread/cpu",
           set<&ActivityOptions::by>},
    Option{"sort", 0, "COLUMN",
           "Order functions by self or total; with -o activity, rows by cpu, faults, io-wait, io-ops, io-bytes or id",
           set_sort},
    Option{"pivot", 0, "COLUMN", "With -o csv: a row per step, of actual or wanted CPU ms",
           set<&ActivityOptions::pivot>},
    Option{"wide", 0, "", "With -o activity: every column", set<&ActivityOptions::wide>},
};

}  // namespace

std::span<const Option> option_table() { return kOptions; }

void validate(const ReportOptions& options) {
  static_cast<void>(choose_outputs(options));
  check_filter_options(options.filter);
  check_slower_than(options.filter.slower_than);
  check_time_options(options.time);
  static_cast<void>(ActivityQuery(options.activity));
  check_combination(options);
  static_cast<void>(parse_sample_fields(options.fields));
  for (const std::string& map : options.sources.source_maps) check_source_map(map);
  check_paths("--debug-dir", options.sources.debug_directories);
  check_paths("--source-dir", options.sources.source_directories);
}

bool wants_recording(const ReportOptions& options) { return asks_for(options, {"recording"}); }

bool wants_binary(const ReportOptions& options) {
  return choose_outputs(options).front().output->kind == OutputKind::binary_format;
}

}  // namespace stacktap::report
