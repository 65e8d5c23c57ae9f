// Finds the files that hold a module's symbols and debug data. Every file found is checked against the build id.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/symbols/elf/elf_file.h"

namespace stacktap::report {

/// The module whose files are wanted.
struct WantedModule {
  std::string path;
  std::string build_id;
  std::string root;  ///< What to put before a path as the target saw it; empty if it saw this process's files.
};

class DebugFiles {
 public:
  /// Looks only where the system and the target keep debug files.
  DebugFiles() = default;
  /// Looks in `directories` too, and last asks the servers that `DEBUGINFOD_URLS` names.
  explicit DebugFiles(std::vector<std::string> directories);

  /// A file with DWARF, or else one with a symbol table. `image`, if not null, gives the debug link.
  [[nodiscard]] std::optional<ElfFile> find_debug_file(const WantedModule& module, const ElfFile* image);

  /// A file that has the module's code.
  [[nodiscard]] std::optional<ElfFile> find_image(const WantedModule& module);

  /// The file that `dwz` made of what `file` shares with others.
  [[nodiscard]] std::optional<ElfFile> find_shared_dwarf(const WantedModule& module, const ElfFile& file);

  /// Why the servers are no longer asked; empty if they are.
  [[nodiscard]] const std::string& server_failure() const { return server_failure_; }

 private:
  using Test = std::function<bool(const ElfFile&)>;

  [[nodiscard]] std::vector<std::string> debug_roots(const WantedModule& module) const;
  [[nodiscard]] std::vector<std::string> places_by_build_id(const WantedModule& module) const;
  std::optional<ElfFile> search(const std::vector<std::string>& places, const std::string& build_id, const Test& fits);
  std::optional<ElfFile> download(const char* finder, const std::string& build_id);

  std::vector<std::string> directories_;
  std::optional<std::multimap<std::string, std::string>> paths_by_build_id_;  ///< Of all files in `directories_`.
  bool asks_servers_ = false;
  std::string server_failure_;
};

/// The symbol table that MiniDebugInfo keeps, compressed, inside a stripped file.
[[nodiscard]] std::optional<ElfFile> open_mini_debug_info(const ElfFile& image);

/// Every 64-bit process on one kernel has the same.
[[nodiscard]] std::optional<ElfFile> own_vdso();

}  // namespace stacktap::report
