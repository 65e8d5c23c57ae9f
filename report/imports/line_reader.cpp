#include "report/imports/line_reader.h"

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>

#include "report/text/quantities.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kLinesNamed = 5;

}  // namespace

LineReader::LineReader(std::string start, Unpacker& input)
    : input_(input), buffer_(std::move(start)), unread_(buffer_) {}

std::optional<std::string_view> LineReader::take_line() {
  ++number_;
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string_view::npos) {
    const std::size_t kept = unread_.size();
    if (kept >= kLongestLine) fail(fmt::format("it is longer than {} MiB, which no stack is", kLongestLine >> 20));
    std::memmove(buffer_.data(), unread_.data(), kept);
    if (kept * 2 >= buffer_.size()) buffer_.resize(std::min(2 * buffer_.size() + 1, kLongestLine));
    const std::size_t added = input_.read(std::span(buffer_).subspan(kept));
    unread_ = {buffer_.data(), kept + added};
    if (added > 0) continue;
    if (kept == 0) return --number_, std::nullopt;
    lacks_newline_ = true;
    end = kept;
    break;
  }
  const std::string_view line = unread_.substr(0, end);
  unread_.remove_prefix(std::min(end + 1, unread_.size()));
  return line;
}

std::optional<std::string_view> LineReader::next() {
  for (follows_blank_line_ = false;; follows_blank_line_ = true) {
    auto line = take_line();
    if (!line) return line;
    // Not only on the first line: files get joined.
    if (line->starts_with(kByteOrderMark)) line->remove_prefix(kByteOrderMark.size());
    while (!line->empty() && (line->back() == '\r' || is_blank(line->back()))) line->remove_suffix(1);
    if (!line->empty()) return line;
  }
}

void LineReader::fail(std::string_view cause) const {
  throw std::runtime_error(fmt::format("line {}: {}", number_, cause));
}

void LineReader::skip(std::size_t number, std::string_view cause) {
  if (++skipped_ <= kLinesNamed) warnings_.push_back(fmt::format("line {} skipped: {}", number, cause));
}

std::vector<std::string> LineReader::warnings() const {
  std::vector<std::string> all = warnings_;
  if (skipped_ > kLinesNamed) all.push_back(format_count(skipped_ - kLinesNamed, "more line") + " skipped");
  return all;
}

}  // namespace stacktap::report
