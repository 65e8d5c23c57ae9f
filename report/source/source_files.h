// The text of the source files that a profile names, wherever they are now.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "report/files/credentials.h"
#include "report/model/option_groups.h"

namespace stacktap::report {

class SourceText {
 public:
  SourceText(std::string path, std::int64_t modified, std::string text);

  [[nodiscard]] const std::string& path() const { return path_; }    ///< Where it was found.
  [[nodiscard]] std::int64_t modified() const { return modified_; }  ///< To compare with Module::modified.
  [[nodiscard]] std::uint32_t line_count() const { return static_cast<std::uint32_t>(line_starts_.size()); }
  [[nodiscard]] std::size_t memory() const;

  /// Line `number`, counted from 1, without its ending; nullopt if there is none. Any bytes.
  [[nodiscard]] std::optional<std::string_view> line(std::uint32_t number) const;

 private:
  std::string path_;
  std::int64_t modified_;
  std::string text_;
  std::vector<std::uint32_t> line_starts_;
};

/// A cache that drops the least recently used files to stay within its capacity.
class SourceFiles {
 public:
  static constexpr std::size_t kCapacity = std::size_t{32} << 20U;

  /// `options` must outlive this.
  SourceFiles(const SourceOptions& options, std::optional<Credentials> target_user, std::size_t capacity = kCapacity)
      : options_(options), target_user_(std::move(target_user)), capacity_(capacity) {}

  /// The file for an entry of Profile::files: where a `--source-map` puts it, else at `path`, else under a
  /// `--source-dir`, by the longest ending of `path`. Null if it is missing, is closed to the target's user, is no
  /// text, or exceeds the capacity.
  [[nodiscard]] std::shared_ptr<const SourceText> find(const std::string& path);

  [[nodiscard]] std::size_t memory() const { return memory_; }

 private:
  struct Entry {
    std::string path;
    std::shared_ptr<const SourceText> text;
  };

  const SourceOptions& options_;
  std::optional<Credentials> target_user_;
  std::size_t capacity_;
  std::size_t memory_ = 0;
  std::list<Entry> recent_first_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> entries_;
};

/// Throws std::invalid_argument unless `map` reads `OLD=NEW`.
void check_source_map(std::string_view map);

/// A line of source to show: printable, with its tabs as spaces, and cut if it is very long.
[[nodiscard]] std::string printable_code(std::string_view line);

}  // namespace stacktap::report
