#include "report/symbols/jit_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace stacktap::report {
namespace {

constexpr std::size_t kChunkBytes = 1U << 20U;  // A longer line is passed over.

std::optional<std::uint64_t> take_hex(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  text.remove_prefix(end - text.data());
  const std::size_t blanks = std::min(text.find_first_not_of(" \t"), text.size());
  text.remove_prefix(blanks);
  return error == std::errc() && blanks > 0 ? std::optional(value) : std::nullopt;
}

void apply_entry(std::string_view line, std::map<std::uint64_t, std::string>& names) {
  const auto start = take_hex(line);
  const auto size = take_hex(line);
  if (!start || !size || line.empty()) return;
  for (auto name = names.lower_bound(*start); name != names.end() && name->first - *start < *size; ++name) {
    name->second = line;
  }
}

}  // namespace

// A last line without its ending is still being written.
void read_jit_map(int fd, std::map<std::uint64_t, std::string>& names) {
  struct stat file {};
  if (fstat(fd, &file) != 0) return;
  std::string chunk(kChunkBytes, '\0');
  bool inside_long_line = false;
  for (off_t offset = 0; offset < file.st_size;) {
    const ssize_t count = pread(fd, chunk.data(), chunk.size(), offset);
    if (count <= 0) return;
    std::string_view text(chunk.data(), count);
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      if (!inside_long_line) apply_entry(text.substr(0, end), names);
      inside_long_line = false;
      text.remove_prefix(end + 1);
    }
    if (static_cast<std::size_t>(count) < chunk.size()) return;
    inside_long_line = text.size() == chunk.size();
    offset += count - static_cast<ssize_t>(inside_long_line ? 0 : text.size());
  }
}

}  // namespace stacktap::report
