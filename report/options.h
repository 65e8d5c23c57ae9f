// What a user can ask of a report. The command line and `STACKTAP` both read `option_table`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report {

struct ReportOptions {
  std::string output;  ///< `-o`, as typed.
  std::string file;    ///< `-f`; its extension picks the format unless `output` does.
  std::string event;   ///< The recorded event to show; empty for the first.
  int columns = 0;     ///< Width of the terminal that the report goes to; 0 if it goes elsewhere.

  bool threads = false;    ///< Keep threads apart.
  bool processes = false;  ///< Keep processes apart.
  bool total = false;      ///< Collapsed values are in the event's unit.
  bool modules = false;    ///< Frames read module`function.

  bool live = false;       ///< Of `alloc`, only what was not freed.
  std::string states;      ///< Of `wall`, only these.
  bool hide_idle = false;  ///< Of `wall`, no thread that only waits for work.
  bool show_idle = false;  ///< Of a macOS `sample` report, also the leaves that only wait.

  bool lines = false;
  bool full_names = false;
  bool assembly = false;
  std::vector<std::string> debug_directories;
  std::vector<std::string> source_directories;
  std::vector<std::string> source_maps;  ///< Each is `OLD=NEW`.
  std::string fields;                    ///< Of `samples`.

  std::string focus;  ///< Regular expressions.
  std::string ignore;
  std::string hide;
  std::string thread;
  std::vector<std::string> labels;  ///< Each is `KEY=VALUE`.
  std::string group;                ///< The key of the label whose values are kept apart.
  bool reverse = false;

  std::string from;  ///< As typed: what a time means depends on the profile.
  std::string to;
  bool times = false;
  bool clock = false;

  std::string step;  ///< Of `activity` and `csv`.
  std::string by;
  std::string sort;
  std::string pivot;
  bool wide = false;
};

struct Option {
  std::string_view name;        ///< Long name, without dashes.
  char letter;                  ///< Short name, or 0.
  std::string_view value_name;  ///< Empty for a flag.
  std::string_view help;
  void (*apply)(ReportOptions&, std::string_view value);  ///< Throws std::invalid_argument on a wrong value.
};

/// Every report option but `event`, which the sampling options share.
[[nodiscard]] std::span<const Option> option_table();

/// What `-o` takes.
[[nodiscard]] std::vector<std::string_view> output_names();

/// Throws std::invalid_argument, naming the cause and the way out, if no report could satisfy `options`.
void validate(const ReportOptions& options);

/// Whether `options` ask for a `.stacktap` recording, and whether for bytes that a terminal should not get.
[[nodiscard]] bool wants_recording(const ReportOptions& options);
[[nodiscard]] bool wants_binary(const ReportOptions& options);

}  // namespace stacktap::report
