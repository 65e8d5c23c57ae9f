// A thread's name may hold blanks and numbers, and a symbol anything, so fields are found from the time or the event
// outwards. Where those are missing, perf's column widths tell the fields apart.
#include "report/imports/perf_lines.h"

#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

// With the blank before them.
constexpr std::size_t kPeriodWidth = 11;
constexpr std::size_t kAddressWidth = 17;

constexpr std::uint64_t kLargestPid = 1 << 22;
constexpr std::size_t kMostWords = 256;

/// `123.456789:` in nanoseconds.
std::optional<std::uint64_t> parse_time(std::string_view word) {
  constexpr std::size_t kDecimals = 9;
  if (!word.ends_with(':')) return std::nullopt;
  word.remove_suffix(1);
  const std::size_t point = word.find('.');
  if (point == kNowhere || word.size() - point - 1 > kDecimals) return std::nullopt;
  const auto seconds = parse_number<std::uint32_t>(word.substr(0, point));
  auto fraction = parse_number(word.substr(point + 1));
  if (!seconds || !fraction) return std::nullopt;
  for (std::size_t decimals = word.size() - point - 1; decimals < kDecimals; ++decimals) *fraction *= 10;
  return *seconds * std::uint64_t{1'000'000'000} + *fraction;
}

bool is_event(std::string_view word) { return word.size() > 1 && word.back() == ':'; }

std::optional<std::int32_t> parse_cpu(std::string_view word) {
  if (!word.starts_with('[') || !word.ends_with(']')) return std::nullopt;
  return parse_number<std::int32_t>(word.substr(1, word.size() - 2));
}

/// `TID` or `PID/TID`.
bool is_ids(std::string_view word) {
  const std::size_t slash = word.find('/');
  return parse_number<std::int32_t>(word.substr(slash + 1)) && parse_number<std::int32_t>(word.substr(0, slash));
}

/// The letters of `-F misc`, which say where the sample was taken.
bool is_mode(std::string_view word) { return word.size() <= 2 && word.find_first_not_of("KUHGgMESp") == kNowhere; }

/// Where the parenthesis opens that closes at the end of `text`.
std::size_t opening_parenthesis(std::string_view text) {
  if (!text.ends_with(')')) return kNowhere;
  std::size_t depth = 0;
  for (std::size_t position = text.size(); position-- > 0;) {
    if (text[position] == ')') ++depth;
    if (text[position] == '(' && --depth == 0) return position;
  }
  return kNowhere;
}

}  // namespace

std::size_t PerfHeadingParser::width(std::size_t word) const {
  return word == 0 ? words_[0].end() - line_.begin() + 1 : words_[word].end() - words_[word - 1].end();
}

/// For a heading without a time. A name such as `sshd: root` has a word that looks like an event.
std::size_t PerfHeadingParser::find_event() const {
  const std::size_t address = find_address(0);
  for (std::size_t word = 0; word < address; ++word) {
    const bool follows_field =
        word > 0 && (is_ids(words_[word - 1]) || is_decimal(words_[word - 1]) || parse_cpu(words_[word - 1]));
    if (is_event(words_[word]) && (follows_field || word + 1 == address)) return word;
  }
  return words_.size();
}

/// With `-F addr`, a data address comes before the instruction's. A name is as wide as an address, and `dd` is hex.
std::size_t PerfHeadingParser::find_address(std::size_t first) const {
  for (std::size_t word = words_.size(); word-- > first;) {
    const bool is_name =
        word == 0 && words_.size() > 1 && (is_ids(words_[1]) || parse_time(words_[1]) || is_event(words_[1]));
    if (width(word) >= kAddressWidth && is_hex(words_[word]) && !is_name) return word;
  }
  return words_.size();
}

/// For a heading without a time, in which the last number may as well be a thread's id.
bool PerfHeadingParser::is_period(std::size_t word) const {
  const auto number = parse_number(words_[word]);
  if (!number) return false;
  const bool follows_ids =
      word > 0 && (parse_cpu(words_[word - 1]) || (is_ids(words_[word - 1]) && contains(words_[word - 1], "/")));
  return follows_ids || width(word) >= kPeriodWidth || *number > kLargestPid;
}

/// Returns the first word after the period and the event.
std::size_t PerfHeadingParser::read_after_time(std::size_t word, PerfHeading& heading) const {
  const auto is_event_at = [&](std::size_t index) { return index < words_.size() && is_event(words_[index]); };
  if (word < words_.size() && is_decimal(words_[word]) && (is_event_at(word + 1) || width(word) < kAddressWidth)) {
    heading.period = parse_number(words_[word++]).value_or(UINT64_MAX);
  }
  if (!is_event_at(word)) return word;
  heading.event = words_[word].substr(0, words_[word].size() - 1);
  return word + 1;
}

/// Reads the words before `end`, from the last one backwards.
void PerfHeadingParser::read_task(std::size_t end, PerfHeading& heading) const {
  if (end > 1 && is_mode(words_[end - 1]) && (is_ids(words_[end - 2]) || parse_cpu(words_[end - 2]))) --end;
  if (const auto cpu = end > 0 ? parse_cpu(words_[end - 1]) : std::nullopt) {
    heading.cpu = *cpu < 0 ? kNone : *cpu;
    --end;
  }
  if (end == 0) return;
  heading.task = {words_[0].begin(), words_[end - 1].end()};
  if (const std::string_view ids = words_[end - 1]; is_ids(ids)) {
    const std::size_t slash = ids.find('/');
    heading.tid = parse_number<std::int32_t>(ids.substr(slash + 1));
    if (slash != kNowhere) heading.pid = parse_number<std::int32_t>(ids.substr(0, slash));
    --end;
  }
  if (end > 0) heading.name = {words_[0].begin(), words_[end - 1].end()};
  // Before Linux 2.6.39, perf wrote `NAME-TID [CPU]`, as ftrace does.
  if (const std::size_t dash = heading.name.rfind('-'); !heading.tid && heading.cpu != kNone && dash != kNowhere) {
    heading.tid = parse_number<std::int32_t>(heading.name.substr(dash + 1));
    if (heading.tid) heading.name = heading.name.substr(0, dash);
  }
}

PerfHeading PerfHeadingParser::parse(std::string_view line) {
  line_ = line;
  words_.clear();
  for (std::string_view rest = trim_end(line); !rest.empty() && words_.size() < kMostWords;)
    words_.push_back(take_word(rest));

  PerfHeading heading;
  std::size_t task_end = 0;
  while (task_end < words_.size() && !(heading.time = parse_time(words_[task_end]))) ++task_end;
  std::size_t rest = 0;
  if (heading.time) {
    heading.is_side_band = task_end + 1 < words_.size() && words_[task_end + 1].starts_with("PERF_RECORD_");
    rest = read_after_time(task_end + 1, heading);
  } else {
    heading.is_side_band = contains(line, "PERF_RECORD_");
    if (task_end = find_event(); task_end < words_.size()) {
      heading.event = words_[task_end].substr(0, words_[task_end].size() - 1);
      rest = task_end + 1;
    } else {
      rest = task_end = find_address(0);
    }
    if (task_end > 0 && is_period(task_end - 1)) heading.period = parse_number(words_[--task_end]);
  }
  read_task(task_end, heading);

  std::size_t address = find_address(rest);
  if (address == words_.size() && rest + 1 < words_.size() && is_hex(words_[rest])) address = rest;
  if (address < words_.size()) heading.frame = {words_[address].begin(), line.end()};
  return heading;
}

bool starts_with_address(std::string_view line) { return is_hex(take_word(line)); }

bool is_bare_inlined_call(std::string_view line) {
  return line.starts_with('\t') && line.find_first_not_of(' ', 1) > kAddressWidth;
}

PerfFrame parse_perf_frame(std::string_view line) {
  PerfFrame frame;
  frame.text.address = parse_number(take_word(line), 16).value_or(0);
  if (const std::size_t open = opening_parenthesis(line); open != kNowhere && open > 0 && is_blank(line[open - 1])) {
    const std::string_view module = without_offset(line.substr(open + 1, line.size() - open - 2));
    frame.is_inlined = module == "inlined";
    if (!frame.is_inlined && module != "[unknown]") frame.text.module = module;
    line = line.substr(0, open);
  }
  const std::string_view symbol = without_offset(trim(line));
  if (symbol != "[unknown]") frame.text.function = symbol;
  return frame;
}

std::string stand_in_for(std::string_view module) {
  if (module.empty()) return "[unknown]";
  return module.starts_with('[') ? std::string(module) : '[' + std::string(file_name(module)) + ']';
}

}  // namespace stacktap::report
