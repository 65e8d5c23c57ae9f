#include "report/symbols/kernel_symbols.h"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace stacktap::report {
namespace {

constexpr std::uint64_t kKeptAddressBits = (std::uint64_t{1} << 48U) - 1;

}  // namespace

// A line is the address, the kind, the name, and after a tab the module if there is one.
void KernelSymbols::read() {
  symbols_.clear();
  read_at_ = std::chrono::steady_clock::now();
  std::ifstream file("/proc/kallsyms");
  for (std::string line; std::getline(file, line);) {
    std::uint64_t address = 0;
    const std::string_view rest(std::from_chars(line.data(), &*line.end(), address, 16).ptr, &*line.end());
    if (address == 0 || rest.size() < 4 || std::string_view("tTwW").find(rest[1]) == std::string_view::npos) continue;
    const std::string_view name = rest.substr(3, rest.find('\t') - 3);
    if (!name.starts_with("__pfx_")) symbols_.push_back({address & kKeptAddressBits, std::string(name)});
  }
  // Of several names for one address, the last is used, as in perf.
  std::ranges::stable_sort(symbols_, {}, &Symbol::address);
}

void KernelSymbols::name(Index module, std::span<const Index> locations, Profile& profile, CodeTables& tables) {
  constexpr std::chrono::minutes kFresh(1);  // Reading takes a tenth of a second, and modules seldom come and go.
  constexpr std::uint64_t kLargestFunction = 1U << 18U;
  if (symbols_.empty() || std::chrono::steady_clock::now() - read_at_ > kFresh) read();
  for (const Index index : locations) {
    Location& location = profile.locations[index];
    const auto next = std::ranges::upper_bound(symbols_, location.address, {}, &Symbol::address);
    const bool is_named = next != symbols_.begin() && location.address - next[-1].address < kLargestFunction;
    location.functions = {tables.add({.name = is_named ? next[-1].name : "[unknown]",
                                      .module = module,
                                      .named = is_named,
                                      .language = std::string(kKernelLanguage)})};
    location.address = is_named ? location.address - symbols_.front().address : 0;
  }
}

}  // namespace stacktap::report
