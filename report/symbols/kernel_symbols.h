// Names the running kernel's code, its modules and BPF programs included, from /proc/kallsyms.
#pragma once

#include <chrono>

#include "report/symbols/code_tables.h"

namespace stacktap::report {

class KernelSymbols {
 public:
  /// It also makes each address an offset from the start of the kernel's code, so that no profile tells where that is.
  void name(Index module, std::span<const Index> locations, Profile& profile, CodeTables& tables);

 private:
  struct Symbol {
    std::uint64_t address;
    std::string name;
  };
  void read();

  std::vector<Symbol> symbols_;  ///< By address.
  std::chrono::steady_clock::time_point read_at_;
};

}  // namespace stacktap::report
