// What a function is called, by its DIE.
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace stacktap::report {

/// Lives no longer than the DIEs that it is given.
class DwarfNames {
 public:
  /// The demangled linkage name. Compilers leave that out for some C++ functions, whose name is then put together
  /// from their scopes, without parameters. Empty if the DIE has no name.
  [[nodiscard]] std::string name_of(Dwarf_Die function);

 private:
  std::string scoped_name(Dwarf_Die die, int depth);
  bool find_parent(Dwarf_Die die, Dwarf_Die& parent);

  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace stacktap::report
