// The call graph of a report by macOS's `sample`, or by Activity Monitor's Sample Process.
#include <fmt/core.h>

#include "report/imports/profile_assembler.h"
#include "report/imports/readers.h"
#include "report/model/imported.h"
#include "report/text/frame_names.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::string_view kFirstLine = "Analysis of sampling ";
constexpr std::string_view kGraphHeading = "Call graph:";
constexpr std::string_view kIndentation = " +!:|";
constexpr std::size_t kColumnsPerLevel = 2;

bool ends_graph(std::string_view line) {
  return line.starts_with("Total number in stack") || line.starts_with("Sort by top of stack") ||
         line.starts_with("Binary Images") || line.starts_with("Sample analysis of process");
}

/// What follows `before` up to `after`; empty if either is missing.
std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.rfind(before);
  if (start == kNowhere) return {};
  text.remove_prefix(start + before.size());
  const std::size_t end = text.find(after);
  return end == kNowhere ? "" : text.substr(0, end);
}

/// The frame is `name  (in module) + 12  [0x1f00]  file.c:3`; without a symbol,
/// `???  (in module)  load address 0x1000 + 0xf00  [0x1f00]`. Both the name and the module may hold parentheses.
Index add_frame(ProfileAssembler& profile, std::string_view text) {
  FrameText frame;
  if (const std::size_t bracket = text.rfind(" [0x"); bracket != kNowhere && contains(text.substr(bracket), "]")) {
    frame.address = parse_number(between(text, " [0x", "]"), 16).value_or(0);
    frame.source = trim(text.substr(text.find(']', bracket) + 1));
    text = trim_end(text.substr(0, bracket));
  }
  frame.function = text;
  const std::size_t in = text.rfind(" (in ");
  if (const std::size_t close = text.rfind(')'); in != kNowhere && close != kNowhere && close > in) {
    frame.function = trim_end(text.substr(0, in));
    frame.module = text.substr(in + 5, close - in - 5);
  }
  if (frame.module.ends_with(".dylib")) frame.module.remove_suffix(6);
  if (frame.module == "<unknown binary>") frame.module = {};

  std::string stand_in;
  if (const std::size_t plus = text.rfind(" + 0x"); frame.function == "???" && plus != kNowhere) {
    frame.address = parse_number(text.substr(plus + 5), 16).value_or(0);
    frame.function = stand_in = name_for_address(frame.module, frame.address);
  }
  return profile.add_location(frame);
}

class SampleReportReader {
 public:
  explicit SampleReportReader(LineReader& lines) : lines_(lines), profile_(lines) {
    run_.events = {{.name = "samples", .unit = "count", .source = kFromMacosSample}};
  }

  Profile read() && {
    bool has_graph = false;
    while (const auto line = lines_.next()) {
      if (trim_start(*line).starts_with(kFirstLine)) read_first_line(trim_start(*line).substr(kFirstLine.size()));
      if (trim_start(*line) != kGraphHeading) continue;
      read_graph();
      has_graph = true;
    }
    if (!has_graph) lines_.fail("the report is cut short, before its call graph: copy or record it again");
    return std::move(profile_).finish();
  }

 private:
  struct OpenNode {
    Index stack;
    std::uint64_t self;  ///< Its count less those of the children read so far.
  };

  /// The rest is `NAME (pid 123) every 1 millisecond`.
  void read_first_line(std::string_view text) {
    run_.command = text.substr(0, text.rfind(" (pid "));
    run_.processes.push_back({parse_number<std::int32_t>(between(text, " (pid ", ")")).value_or(0), run_.command});
    if (const auto every = parse_number<std::uint32_t>(between(text, ") every ", " millisecond"))) {
      milliseconds_ = *every;
      run_.events.front().source = fmt::format("{}, every {} ms", kFromMacosSample, *every);
    }
  }

  void read_graph() {
    std::size_t margin = kNowhere;
    std::uint64_t rounds = 0;
    for (;;) {
      const auto line = lines_.next();
      if (line && ends_graph(trim_start(*line))) break;
      if (!line || lines_.lacks_newline())
        lines_.fail("the report is cut short, inside its call graph: copy or record it again");
      const std::size_t column = std::min(line->find_first_not_of(kIndentation), line->size());
      std::string_view text = line->substr(column);
      const auto count = parse_number(take_word(text));
      if (!count || text.empty()) lines_.fail("a line of the call graph needs a count and then a frame");
      if (margin == kNowhere) margin = column;
      if (column < margin || (column - margin) % kColumnsPerLevel != 0) {
        lines_.fail("its indentation fits no level of the call graph");
      }
      read_node((column - margin) / kColumnsPerLevel, *count, trim_start(text));
      if (column == margin) rounds = std::max(rounds, *count);
    }
    close_down_to(0);
    // Every round samples every thread, so this is the time that the samples stand for.
    run_.duration = std::min<__uint128_t>(run_.duration + __uint128_t{rounds} * milliseconds_ * 1'000'000, INT64_MAX);
  }

  void read_node(std::size_t depth, std::uint64_t count, std::string_view text) {
    if (depth > path_.size()) lines_.fail("a level of the call graph is missing: the indentation skips one");
    profile_.check_depth(depth + 1);
    close_down_to(depth);
    if (depth == 0) {
      add_thread(text);
    } else if (count > path_.back().self) {
      lines_.fail("the callees up to here have more samples than their caller");
    } else {
      path_.back().self -= count;
    }
    const auto [location, is_new] = frames_.intern(text);
    if (is_new && depth == 0) profile_.add_location({.function = text});
    if (is_new && depth > 0) add_frame(profile_, text);
    path_.push_back({profile_.add_node(depth == 0 ? kNone : path_.back().stack, location), count});
  }

  /// `Thread_123`, perhaps followed by `: NAME` or by the queue that it serves.
  void add_thread(std::string_view text) {
    std::string_view name = text;
    std::string_view id = take_word(name);
    if (id.ends_with(':')) id.remove_suffix(1);
    run_.threads.push_back({.process = static_cast<Index>(run_.processes.size()) - 1,
                            .tid = parse_number<std::int32_t>(id.substr(id.find('_') + 1)).value_or(0),
                            .name = std::string(name.empty() ? text : trim_start(name))});
  }

  void close_down_to(std::size_t depth) {
    for (; path_.size() > depth; path_.pop_back()) {
      const auto [stack, self] = path_.back();
      const auto thread = static_cast<Index>(run_.threads.size() - 1);
      if (self > 0) profile_.add_total({.stack = stack, .thread = thread, .samples = self, .weight = self});
    }
  }

  LineReader& lines_;
  ProfileAssembler profile_;
  Run& run_ = profile_.run();
  StringTable frames_;  ///< A frame's number is its location.
  std::vector<OpenNode> path_;
  std::uint32_t milliseconds_ = 0;  ///< Between samples; 0 if unknown.
};

}  // namespace

bool starts_macos_sample(std::string_view line) {
  return trim_start(line).starts_with(kFirstLine) || trim_start(line) == kGraphHeading;
}

Profile read_macos_sample(LineReader& lines) { return SampleReportReader(lines).read(); }

}  // namespace stacktap::report
