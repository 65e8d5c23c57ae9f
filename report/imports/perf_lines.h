// The two kinds of line that `perf script` prints: a sample's heading, and a frame.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/imports/profile_assembler.h"

namespace stacktap::report {

/// `COMM PID/TID [CPU] TIME: PERIOD EVENT: FRAME`, of which `-F` may leave out any. What is missing is empty.
struct PerfHeading {
  std::string_view task;  ///< The text from the name through the ids.
  std::string_view name;
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  Index cpu = kNone;
  std::optional<std::uint64_t> time;  ///< Nanoseconds.
  std::optional<std::uint64_t> period;
  std::string_view event;
  std::string_view frame;     ///< A sample without a call chain has its one frame here.
  bool is_side_band = false;  ///< A PERF_RECORD line, which is no sample.

  /// Whether the line has any field but a name, which any text would pass for.
  [[nodiscard]] bool has_fields() const {
    return tid || cpu != kNone || time || period || !event.empty() || !frame.empty();
  }
};

class PerfHeadingParser {
 public:
  [[nodiscard]] PerfHeading parse(std::string_view line);

 private:
  [[nodiscard]] std::size_t width(std::size_t word) const;
  [[nodiscard]] std::size_t find_event() const;
  [[nodiscard]] std::size_t find_address(std::size_t first) const;
  [[nodiscard]] bool is_period(std::size_t word) const;
  std::size_t read_after_time(std::size_t word, PerfHeading& heading) const;
  void read_task(std::size_t end, PerfHeading& heading) const;

  std::string_view line_;
  std::vector<std::string_view> words_;
};

struct PerfFrame {
  FrameText text;
  bool is_inlined = false;
};

/// Whether the line's first word is an address.
[[nodiscard]] bool starts_with_address(std::string_view line);

/// perf 4.12 to 4.14 list what is inlined at a frame below it, innermost first, and leave the address column blank.
[[nodiscard]] bool is_bare_inlined_call(std::string_view line);

/// `ADDRESS SYMBOL+0x1f (MODULE)`, of which only the address is needed. A frame without a symbol has no `function`.
[[nodiscard]] PerfFrame parse_perf_frame(std::string_view line);

/// As flame graph tools have it: all that is unknown in a module is one function.
[[nodiscard]] std::string stand_in_for(std::string_view module);

}  // namespace stacktap::report
