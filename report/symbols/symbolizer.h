// Turns a Snapshot's addresses into a Profile's functions, inlined calls and lines.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "report/model/profile.h"
#include "report/model/snapshot.h"

namespace stacktap::report {

/// Keeps the most recently used modules open, with every address that it has looked up in them, so that a later
/// snapshot costs only what is new in it. It has descriptors of its own, and snapshots may come from any recorder.
/// One thread at a time.
class Symbolizer {
 public:
  /// Reads only local files.
  Symbolizer();
  /// Also looks where `--debug-dir` and `DEBUGINFOD_URLS` say, which spares every report the search. It may then
  /// wait for a download.
  explicit Symbolizer(std::vector<std::string> debug_directories);
  Symbolizer(Symbolizer&&) noexcept;
  Symbolizer& operator=(Symbolizer&&) noexcept;
  ~Symbolizer();

  [[nodiscard]] Profile symbolize(Snapshot snapshot);

 private:
  class Modules;
  std::unique_ptr<Modules> modules_;
};

}  // namespace stacktap::report
