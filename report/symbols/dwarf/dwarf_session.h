// A file's debug data, open in libdw.
#pragma once

#include <elfutils/libdw.h>

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "report/symbols/elf/elf_file.h"

namespace stacktap::report {

class DwarfSession {
 public:
  /// `shared` is the file that `dwz` split off `file`, if there is one.
  DwarfSession(ElfFile file, std::optional<ElfFile> shared);

  /// Null if libdw cannot read the file.
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

  /// `unit`, or the split unit that it stands for, whose `.dwo` file is opened with the rights of `user`; nullopt if
  /// there is no such file.
  [[nodiscard]] std::optional<Dwarf_Die> full_unit(Dwarf_Die unit, const std::optional<Credentials>& user) const;

  /// Frees all that libdw has parsed, which it otherwise keeps for good. Ends the life of every DIE.
  void restart();

 private:
  void prepare(const ElfFile& file);
  void unpack_zstd(ElfSection& section);

  std::list<std::string> unpacked_;
  ElfFile file_;
  std::optional<ElfFile> shared_file_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> shared_{nullptr, &dwarf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, &dwarf_end};
};

}  // namespace stacktap::report
