// The report's options in groups, so that a view or an analysis is given only those that it uses.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stacktap::report {

/// What counts as one frame of a call tree, and what is kept apart.
struct TreeOptions {
  bool threads = false;
  bool processes = false;
  bool modules = false;  ///< Frames read module`function.
  bool lines = false;
  bool full_names = false;
  std::string group;  ///< The key of the label whose values are kept apart.
  bool reverse = false;
  bool by_total = false;  ///< Tables of functions are in order of total weight, not self.
};

/// Which samples and frames are kept.
struct FilterOptions {
  std::string states;      ///< Of `wall`, only these.
  bool hide_idle = false;  ///< Of `wall`, no thread that only waits for work.
  bool show_idle = false;  ///< Of a macOS `sample` report, also the leaves that only wait.
  std::string focus;       ///< This and the next three are regular expressions.
  std::string ignore;
  std::string hide;
  std::string thread;
  std::vector<std::string> labels;  ///< Each is `KEY=VALUE`.
  std::string span;                 ///< The function, or the name in the C API, whose calls are timed.
  std::string slower_than;          ///< A time or a percentile, as typed.
  std::optional<std::string>
      mine;  ///< Stacks end at own code: what this expression picks, or if it is empty, the guess.
  std::optional<bool> runtime_frames;  ///< Whether an interpreter's own frames are shown. Else the output decides.
};

struct TimeOptions {
  std::string from;  ///< As typed: what a time means depends on the profile.
  std::string to;
  bool times = false;
  bool clock = false;
};

/// Where debug data and source files are.
struct SourceOptions {
  std::vector<std::string> debug_directories;
  std::vector<std::string> source_directories;
  std::vector<std::string> source_maps;  ///< Each is `OLD=NEW`.
  bool assembly = false;
};

/// The shape of the table of `activity` and `csv`, as typed.
struct ActivityOptions {
  std::string step;
  std::string by;
  std::string sort;
  std::string pivot;
  bool wide = false;
};

}  // namespace stacktap::report
