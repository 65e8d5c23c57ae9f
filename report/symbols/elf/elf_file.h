// An ELF file open in libelf.
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/files/credentials.h"

namespace stacktap::report {

struct ElfSection {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};
  std::string_view name;

  /// As stored; empty if the file holds no content for it.
  [[nodiscard]] std::string_view bytes() const;
};

class ElfFile {
 public:
  // All give nullopt for what is not ELF.

  /// Reads a duplicate of `fd`, without moving its offset.
  [[nodiscard]] static std::optional<ElfFile> borrow(int fd);
  /// As `open_as` does, since targets and recordings choose paths.
  [[nodiscard]] static std::optional<ElfFile> open(const std::string& path, const std::optional<Credentials>& user = {},
                                                   const std::string& root = {});
  [[nodiscard]] static std::optional<ElfFile> from_bytes(std::string bytes);

  [[nodiscard]] Elf* get() const { return state_->elf; }

  /// Lower-case hex; empty if the file has none.
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] std::vector<ElfSection> sections() const;
  /// Only a section that has content in this file.
  [[nodiscard]] std::optional<ElfSection> section(std::string_view name) const;
  [[nodiscard]] const std::vector<GElf_Phdr>& segments() const { return state_->segments; }

  [[nodiscard]] bool has_dwarf() const { return section(".debug_info") || section(".zdebug_info"); }
  [[nodiscard]] bool has_symbols() const { return section(".symtab").has_value(); }

  /// What is loaded at `address`: `size` bytes, or as many as its segment has. Not for a separate debug file.
  [[nodiscard]] std::string read_at(std::uint64_t address, std::uint64_t size) const;

  /// The CRC-32 of the whole file, as a debug link gives it.
  [[nodiscard]] std::uint32_t checksum() const;

  /// Whether the file was written to since it was opened. Nothing more may be read from it then.
  [[nodiscard]] bool changed() const;

  /// Where it was opened, inside its root; empty if it was borrowed.
  [[nodiscard]] const std::string& path() const { return state_->path; }

  /// Where the file really lies, as this process sees it.
  [[nodiscard]] std::string real_path() const;

 private:
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    int fd = -1;
    struct stat opened {};
    std::string path;
    std::string bytes;  ///< Of a file in memory.
    Elf* elf = nullptr;
    std::vector<GElf_Phdr> segments;
  };

  static std::optional<ElfFile> begin(int fd, std::string bytes);

  std::shared_ptr<State> state_;
};

[[nodiscard]] std::string to_hex(std::string_view bytes, std::string_view separator = "");

}  // namespace stacktap::report
