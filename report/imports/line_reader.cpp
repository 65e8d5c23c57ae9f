#include "report/imports/line_reader.h"

#include <fmt/core.h>

#include <array>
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
    : input_(input), buffer_(std::move(start)), unread_(buffer_), buffer_has_hidden_(hidden_in(unread_) != nullptr) {}

const LineReader::Hidden* LineReader::hidden_in(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "a no-break space: replace those with plain spaces";
  static constexpr std::array<Hidden, 4> kHidden{{
      {"\x1b[", "colour codes: write the file without colour, or clean it with `sed 's/\\x1b\\[[0-9;]*[mK]//g'`", true},
      {{"\0", 1}, "a NUL byte: clean the file with `tr -d '\\000'`", true},
      {"\xc2\xa0", kNoBreakSpace},
      {"\xe2\x80\xaf", kNoBreakSpace},
  }};
  const auto* found = std::ranges::find_if(kHidden, [&](const Hidden& hidden) { return contains(text, hidden.bytes); });
  return found != kHidden.end() ? found : nullptr;
}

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
    buffer_has_hidden_ = hidden_in(unread_) != nullptr;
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
    if (line->empty()) continue;
    if (const Hidden* hidden = buffer_has_hidden_ ? hidden_in(*line) : nullptr) {
      if (hidden_ == nullptr && hidden->spoils_names) warn(fmt::format("line {} holds {}", number_, hidden->advice));
      hidden_ = hidden;
      hidden_line_ = number_;
    }
    ++given_;
    return line_ = *line;
  }
}

// A reader may find a line wanting only once it has seen the next.
std::string LineReader::explained(std::size_t number, std::string_view cause) const {
  if (hidden_line_ == 0 || hidden_line_ + 1 < number) return std::string(cause);
  return fmt::format("{}. Line {} holds {}", cause, hidden_line_, hidden_->advice);
}

void LineReader::fail(std::string_view cause) const {
  throw std::runtime_error(fmt::format("line {}: {}", number_, explained(number_, cause)));
}

void LineReader::skip_comment(std::size_t number, std::string_view cause) {
  if (++skipped_ <= kLinesNamed)
    warnings_.push_back(fmt::format("line {} skipped: {}", number, explained(number, cause)));
}

void LineReader::skip(std::size_t number, std::string_view cause) {
  const bool is_current = number == number_;
  const bool is_on_top = skipped_ + (is_current ? 1 : 2) >= given_ && lost_ == 0 && titles_ < kMostTitleLines;
  const bool is_title = is_on_top && !(is_current && contains(line_, ";") && !contains(line_, "; "));
  ++(is_title ? titles_ : lost_);
  if (std::string& first = is_title ? first_title_ : first_loss_; first.empty())
    first = fmt::format("line {}: {}", number, explained(number, cause));
  skip_comment(number, cause);
}

void LineReader::refuse_if_mostly_skipped() const {
  if (!is_mostly_skipped()) return;
  throw std::runtime_error(
      fmt::format("most of its lines cannot be read ({} of {}), such as {}", skipped_, given_, first_loss_));
}

std::vector<std::string> LineReader::warnings() const {
  std::vector<std::string> all = warnings_;
  if (skipped_ > kLinesNamed) all.push_back(format_count(skipped_ - kLinesNamed, "more line") + " skipped");
  all.insert(all.end(), last_warnings_.begin(), last_warnings_.end());
  return all;
}

}  // namespace stacktap::report
