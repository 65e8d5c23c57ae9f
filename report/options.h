// What a user can ask of a report. The command line and `STACKTAP` both read `option_table`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "report/model/option_groups.h"

namespace stacktap::report {

/// The whole, which commands pass along. Only the front door reads it; what lies behind takes single groups.
struct ReportOptions {
  std::string output;  ///< `-o`, as typed.
  std::string file;    ///< `-f`; its extension picks the format unless `output` does.
  std::string event;   ///< The recorded event to show; empty for the first.
  int columns = 0;     ///< Width of the terminal that the report goes to; 0 if it goes elsewhere.

  bool live = false;   ///< Of `alloc`, only what was not freed.
  bool total = false;  ///< Collapsed values are in the event's unit.
  std::string fields;  ///< Of `samples`.
  TreeOptions tree;
  FilterOptions filter;
  TimeOptions time;
  SourceOptions sources;
  ActivityOptions activity;
};

struct Option {
  std::string_view name;        ///< Long name, without dashes.
  char letter;                  ///< Short name, or 0.
  std::string_view value_name;  ///< Empty for a flag.
  std::string_view help;
  void (*apply)(ReportOptions&, std::string_view value);  ///< Throws std::invalid_argument on a wrong value.
};

/// Every report option but `event` and `live`, which the sampling options share.
[[nodiscard]] std::span<const Option> option_table();

/// What `-o` takes.
[[nodiscard]] std::vector<std::string_view> output_names();

/// Throws std::invalid_argument, naming the cause and the way out, if no report could satisfy `options`.
void validate(const ReportOptions& options);

/// The same, and also if no report could be made of a profile of `events`, which are named as `-e` takes them.
void validate_for_recording(const ReportOptions& options, std::span<const std::string> events);

/// Whether `options` ask for a `.stacktap` recording, and whether for bytes that a terminal should not get.
[[nodiscard]] bool wants_recording(const ReportOptions& options);
[[nodiscard]] bool wants_binary(const ReportOptions& options);

}  // namespace stacktap::report
