#include "report/text/layout.h"

#include <fmt/format.h>

#include <algorithm>

namespace stacktap::report {
namespace {

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/// At most `head` bytes from the start and `tail` from the end, in whole characters. `text` is longer than both.
std::string keep_ends(std::string_view text, std::size_t head, std::size_t tail) {
  while (head > 0 && continues_character(text[head])) --head;
  while (tail > 0 && continues_character(text[text.size() - tail])) --tail;
  return std::string(text.substr(0, head)).append(kEllipsis).append(text.substr(text.size() - tail));
}

}  // namespace

std::string clip_end(std::string_view text, std::size_t width) {
  if (text.size() <= width) return std::string(text);
  if (width <= kEllipsis.size()) return std::string(kEllipsis.substr(0, width));
  return keep_ends(text, width - kEllipsis.size(), 0);
}

std::string clip_middle(std::string_view text, std::size_t width) {
  if (text.size() <= width || width <= kEllipsis.size()) return clip_end(text, width);
  const std::size_t kept = width - kEllipsis.size();
  return keep_ends(text, kept / 3, kept - kept / 3);
}

std::vector<std::string> wrap(std::string_view lead, std::string_view text, std::size_t width) {
  const std::size_t room = width - std::min(width, lead.size());
  std::vector<std::string> lines{std::string(lead)};
  while (!text.empty()) {
    std::size_t word_end = std::min(text.find(' '), text.size());
    const std::size_t value_end = std::min(text.find(' ', word_end + 1), text.size());
    if (text.starts_with('-') && value_end <= room / 2) word_end = value_end;
    const std::string word = clip_middle(text.substr(0, word_end), room);
    text.remove_prefix(std::min(word_end + 1, text.size()));
    if (lines.back().size() > lead.size()) {
      if (lines.back().size() + 1 + word.size() > width) {
        lines.emplace_back(lead.size(), ' ');
      } else {
        lines.back() += ' ';
      }
    }
    lines.back() += word;
  }
  return lines;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

}  // namespace stacktap::report
