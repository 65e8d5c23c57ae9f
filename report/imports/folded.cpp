// Folded stacks: a line for each, `root;caller;leaf VALUE`.
#include <fmt/core.h>

#include <cmath>

#include "report/imports/profile_assembler.h"
#include "report/imports/readers.h"
#include "report/model/imported.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

struct FoldedLine {
  std::string_view stack;
  std::string_view value;  ///< Starts with a digit or a point.
};

/// The value is the last word, whatever numbers the frames hold.
std::optional<FoldedLine> split_line(std::string_view line) {
  std::size_t start = line.size();
  while (start > 0 && !is_blank(line[start - 1])) --start;
  const std::string_view value = line.substr(start);
  if (start == 0 || value.empty() || !(is_digit(value.front()) || value.front() == '.')) return std::nullopt;
  return FoldedLine{trim(line.substr(0, start)), value};
}

std::optional<double> parse_real(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

bool is_comment(std::string_view stack) {
  return stack.starts_with("# ") || stack.starts_with("// ") || (stack.starts_with('#') && !contains(stack, ";"));
}

/// Words, as in `Profile of run 3`, and nothing that code has in its names.
bool reads_as_title(std::string_view stack) {
  return !stack.empty() && stack.front() >= 'A' && stack.front() <= 'Z' && contains(stack, " ") &&
         stack.find_first_of(";(<[`_") == std::string_view::npos && !contains(stack, "::");
}

class FoldedReader {
 public:
  explicit FoldedReader(LineReader& lines) : lines_(lines), profile_(lines) {}

  Profile read() && {
    while (const auto line = lines_.next()) read_line(*line);
    resolve_titles();
    refuse_unless_stacks();
    check_for_two_counts();
    profile_.run().events = {{.name = "samples",
                              .unit = has_fractions_ ? kMillionths : "count",
                              .source = std::string(kFromFolded) + (has_fractions_ ? kUncounted : "")}};
    return std::move(profile_).finish();
  }

 private:
  struct PossibleTitle {
    std::size_t number;
    std::string stack;
    std::uint64_t value;
  };

  void read_line(std::string_view text) {
    const auto line = split_line(text);
    if (is_comment(trim_start(text))) return lines_.skip_comment(lines_.number(), "it is a comment");
    if (!line) return skip_for_its_value(text);
    if (const auto value = parse_number(line->value)) {
      if (stacks_read_ == 0 && titles_.size() < LineReader::kMostTitleLines && reads_as_title(line->stack)) {
        return titles_.push_back({lines_.number(), std::string(line->stack), *value});
      }
      return add_whole(line->stack, *value);
    }
    const auto value = parse_real(line->value);
    if (!value) return skip_for_its_value(text);
    if (*value >= 0x1p63) lines_.fail("its value is more than 2^63 - 1");
    if (*value == std::floor(*value)) return add_whole(line->stack, static_cast<std::uint64_t>(*value));
    add_fraction(line->stack, *value);
  }

  void skip_for_its_value(std::string_view text) {
    const std::string_view last_word = text.substr(text.find_last_of(" \t") + 1);
    if (last_word != text && last_word.starts_with('-') && parse_real(last_word))
      return lines_.skip("its value is negative");
    if (last_word != text && is_digit(last_word.front()) && contains(last_word, ",") && contains(text, ";")) {
      lines_.fail("its value has a comma: write it as 1234.5");
    }
    lines_.skip(lines_.lacks_newline() ? "it does not end in a value, so the file may be cut short"
                                       : "it does not end in a value");
  }

  void add_whole(std::string_view stack, std::uint64_t value) {
    if (has_fractions_ && value > INT64_MAX / kMillion) lines_.fail("its value is too large for a file with fractions");
    add(stack, value, has_fractions_ ? value * kMillion : value);
  }

  void add_fraction(std::string_view stack, double value) {
    if (!std::exchange(has_fractions_, true)) profile_.multiply_weights(0, kMillion);
    if (value > INT64_MAX / kMillion) lines_.fail("its value is too large for a file with fractions");
    add(stack, std::max(std::llround(value), 1LL), std::llround(value * kMillion));
  }

  void add(std::string_view stack, std::uint64_t samples, std::uint64_t weight) {
    ++stacks_read_;
    all_have_two_counts_ = all_have_two_counts_ && looks_folded(stack);
    if (weight > 0) profile_.add_total({.stack = read_stack(stack), .samples = samples, .weight = weight});
  }

  /// Most files are sorted, so it looks up only the frames in which the stack differs from the one before.
  Index read_stack(std::string_view stack) {
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(stack, last_stack_).in1 - stack.begin());
    while (!path_.empty() && path_.back().end >= shared) path_.pop_back();
    for (std::size_t start = path_.empty() ? 0 : path_.back().end + 1; start < stack.size();) {
      const std::size_t end = std::min(stack.find(';', start), stack.size());
      if (end > start) {
        profile_.check_depth(path_.size() + 1);
        const auto [location, is_new] = frames_.intern(stack.substr(start, end - start));
        if (is_new) profile_.add_location({.function = frames_[location]});
        path_.push_back({end, profile_.add_node(path_.empty() ? kNone : path_.back().node, location)});
      }
      start = end + 1;
    }
    has_calls_ = has_calls_ || path_.size() > 1;
    last_stack_ = stack;
    return path_.empty() ? kNone : path_.back().node;
  }

  /// Words on top that end in a number are a stack if another stack has that frame, or if none has two frames.
  void resolve_titles() {
    for (const auto& [number, stack, value] : titles_) {
      if (has_calls_ && !frames_.contains(stack)) {
        lines_.skip_comment(number, "it looks like a title; if it is a stack, move it down");
      } else {
        add_whole(stack, value);
      }
    }
  }

  void refuse_unless_stacks() const {
    if (stacks_read_ > 0 && (has_calls_ || !lines_.is_mostly_skipped())) return;
    const std::string cause = lines_.first_cause();
    throw std::runtime_error(
        fmt::format("it is not a stacktap recording, pprof, perf script text, a macOS sample report or folded stacks{}",
                    cause.empty() ? "" : fmt::format(" (as those, {})", cause)));
  }

  /// A frame's name may end in a number too. It is no name if the same frame is a caller without the number.
  void check_for_two_counts() {
    if (!all_have_two_counts_) return;
    constexpr std::string_view kCause = "every line ends in two counts, as in the diff of two profiles";
    constexpr std::string_view kWayOut =
        "give the two profiles to stacktap diff, or keep the second count with `sed -E 's/ [^ ]+( [^ ]+)$/\\1/'`";
    for (Index frame = 0; frame < frames_.size(); ++frame) {
      const auto parts = split_line(frames_[frame]);
      if (parts && frames_.contains(parts->stack)) throw std::runtime_error(fmt::format("{}: {}", kCause, kWayOut));
    }
    lines_.warn(fmt::format("{}. The first was read as part of a name. If it is a count, {}", kCause, kWayOut));
  }

  struct Step {
    std::size_t end;  ///< Of the frame in `last_stack_`.
    Index node;
  };

  LineReader& lines_;
  ProfileAssembler profile_;
  StringTable frames_;  ///< A frame's number is its location.
  std::string last_stack_;
  std::vector<Step> path_;
  std::vector<PossibleTitle> titles_;
  std::size_t stacks_read_ = 0;
  bool has_calls_ = false;
  bool all_have_two_counts_ = true;
  bool has_fractions_ = false;
};

}  // namespace

bool looks_folded(std::string_view line) {
  const auto parts = split_line(line);
  return parts && parse_real(parts->value);
}

Profile read_folded(LineReader& lines) { return FoldedReader(lines).read(); }

}  // namespace stacktap::report
