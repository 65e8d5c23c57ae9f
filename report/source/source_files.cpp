#include "report/source/source_files.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "report/files/untrusted_file.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace {

std::string_view without_last_slashes(std::string_view path) { return path.substr(0, path.find_last_not_of('/') + 1); }

struct Place {
  std::string directory;  ///< One that the user named, with its last slash; or empty.
  std::string path;
};

std::vector<Place> places_of(std::string_view path, const SourceOptions& options) {
  std::vector<Place> places;
  for (const std::string_view map : options.source_maps) {
    const std::string_view from = without_last_slashes(map.substr(0, map.find('=')));
    const std::string to(map.substr(map.find('=') + 1));
    if (!path.starts_with(from)) continue;
    const std::string_view rest = path.substr(from.size());
    if (rest.empty()) places.push_back({to, ""});
    if (rest.starts_with('/')) places.push_back({(to.empty() ? "." : to) + '/', std::string(rest.substr(1))});
  }
  places.push_back({"", std::string(path)});
  for (std::string_view ending = path;; ending.remove_prefix(ending.find('/') + 1)) {
    for (const std::string& directory : options.source_directories) {
      if (ending.starts_with('/')) continue;
      places.push_back({fmt::format("{}/", without_last_slashes(directory)), std::string(ending)});
    }
    if (ending.find('/') == std::string_view::npos) return places;
  }
}

/// The profile chose the path, so the target's rights apply; but what the user pointed to is the user's to see.
int open_source(const Place& place, const std::optional<Credentials>& target_user) {
  if (place.path.empty()) return open_as(std::nullopt, place.directory);
  const int fd = open_as(target_user, place.directory + place.path);
  return fd >= 0 || place.directory.empty() ? fd : open_beneath(place.directory, place.path);
}

/// Closes `fd`.
std::shared_ptr<const SourceText> read_text(int fd, const std::string& path, std::size_t most_bytes) {
  if (fd < 0) return nullptr;
  struct stat file {};
  const bool fits = fstat(fd, &file) == 0 && static_cast<std::size_t>(file.st_size) <= most_bytes;
  std::string text(fits ? static_cast<std::size_t>(file.st_size) : 0, '\0');
  const bool is_whole = fits && read(fd, text.data(), text.size()) == file.st_size;
  close(fd);
  if (!is_whole || text.find('\0') != std::string::npos) return nullptr;
  auto source = std::make_shared<const SourceText>(path, file.st_mtime, std::move(text));
  return source->memory() <= most_bytes ? source : nullptr;
}

std::size_t memory_of(const std::string& path, const std::shared_ptr<const SourceText>& text) {
  return path.size() + (text ? text->memory() : 0);
}

}  // namespace

SourceText::SourceText(std::string path, std::int64_t modified, std::string text)
    : path_(std::move(path)), modified_(modified), text_(std::move(text)) {
  for (std::size_t start = 0; start < text_.size(); start = std::min(text_.find('\n', start), text_.size()) + 1) {
    line_starts_.push_back(static_cast<std::uint32_t>(start));
  }
  line_starts_.shrink_to_fit();
}

std::size_t SourceText::memory() const { return text_.size() + line_starts_.size() * sizeof(std::uint32_t); }

std::optional<std::string_view> SourceText::line(std::uint32_t number) const {
  if (number == 0 || number > line_count()) return std::nullopt;
  std::string_view line = std::string_view(text_).substr(line_starts_[number - 1]);
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::shared_ptr<const SourceText> SourceFiles::find(const std::string& path) {
  if (const auto known = entries_.find(path); known != entries_.end()) {
    recent_first_.splice(recent_first_.begin(), recent_first_, known->second);
    return known->second->text;
  }
  std::shared_ptr<const SourceText> text;
  if (path.size() < PATH_MAX) {
    for (const Place& place : places_of(path, options_)) {
      text = read_text(open_source(place, target_user_), place.directory + place.path, capacity_);
      if (text) break;
    }
  }
  recent_first_.push_front({path, text});
  entries_.emplace(recent_first_.front().path, recent_first_.begin());
  for (memory_ += memory_of(path, text); memory_ > capacity_; recent_first_.pop_back()) {
    memory_ -= memory_of(recent_first_.back().path, recent_first_.back().text);
    entries_.erase(recent_first_.back().path);
  }
  return text;
}

void check_source_map(std::string_view map) {
  if (map.find('=') != std::string_view::npos && !map.starts_with('=')) return;
  throw std::invalid_argument(
      fmt::format("'{}' is no source map: write OLD=NEW, as in /build/app=/home/me/app", printable(map)));
}

std::string printable_code(std::string_view line) {
  constexpr std::size_t kTabWidth = 8;
  constexpr std::size_t kMostBytes = 240;
  std::string spaced;
  for (const char byte : clip_end(line, kMostBytes)) {
    if (byte == '\t') {
      spaced.append(kTabWidth - spaced.size() % kTabWidth, ' ');
    } else {
      spaced += byte;
    }
  }
  return printable(spaced);
}

}  // namespace stacktap::report
