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
  std::string root;                 ///< Leads to the target's `/`; empty if it saw this process's files.
  std::optional<Credentials> user;  ///< Whose rights open every file outside the directories that were given.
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

  struct Place {
    std::string path;
    std::string root;
    bool is_given = false;  ///< It lies in one of `directories_`.
  };

  /// Adds `path` as it would lie in each tree of debug files.
  void add_in_debug_trees(const WantedModule& module, const std::string& path, std::vector<Place>& places) const;
  [[nodiscard]] std::vector<Place> places_by_build_id(const WantedModule& module) const;
  std::optional<ElfFile> search(const WantedModule& module, const std::vector<Place>& places, const Test& fits);
  std::optional<ElfFile> download(const char* finder, const std::string& build_id);

  std::vector<std::string> directories_;
  std::optional<std::multimap<std::string, std::string>> paths_by_build_id_;  ///< Of all files in `directories_`.
  bool asks_servers_ = false;
  std::string server_failure_;
};

struct SharedDwarfLink {
  std::string path;
  std::string checksum;      ///< In hex.
  bool is_build_id = false;  ///< Else the shared file has the same checksum in a link of its own.
};

/// Where `file` says that `dwz` put what it shares with others.
[[nodiscard]] std::optional<SharedDwarfLink> link_to_shared_dwarf(const ElfFile& file);

/// The symbol table that MiniDebugInfo keeps, compressed, inside a stripped file.
[[nodiscard]] std::optional<ElfFile> open_mini_debug_info(const ElfFile& image);

/// Every 64-bit process on one kernel has the same.
[[nodiscard]] std::optional<ElfFile> own_vdso();

}  // namespace stacktap::report
