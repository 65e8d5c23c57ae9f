// An ELF file open in libelf.
#pragma once

#include <gelf.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report {

struct ElfSection {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};
  std::string_view name;
};

class ElfFile {
 public:
  /// Reads `fd`, which must outlive the result, without moving its offset or closing it. nullopt if it is not ELF.
  [[nodiscard]] static std::optional<ElfFile> borrow(int fd);

  /// The separate debug file that is installed for `build_id` and carries that id.
  [[nodiscard]] static std::optional<ElfFile> open_debug_file(const std::string& build_id);

  [[nodiscard]] Elf* get() const { return elf_.get(); }

  /// Lower-case hex; empty if the file has none.
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] std::vector<ElfSection> sections() const;

 private:
  ElfFile() = default;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> owned_file_{nullptr, &std::fclose};
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, &elf_end};
};

}  // namespace stacktap::report
