#include "report/symbols/folded_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <vector>

#include "report/text/demangle.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostOthersNamed = 3;

/// A symbol table does not say whether two names were meant as aliases, but C libraries have habits for it: a weak
/// name, a reserved one, or an exported one with a prefix or a suffix (`tc_free`, `mmap64`).
bool are_aliases(std::span<const SymbolTable::Symbol* const> symbols) {
  return std::ranges::any_of(symbols, [&](const SymbolTable::Symbol* symbol) {
    const std::string_view name = symbol->name();
    if (is_mangled(name)) return false;
    const auto extends_it = [&](const auto* other) { return other->name() != name && contains(other->name(), name); };
    return symbol->weak || name.starts_with('_') || (symbol->exported && std::ranges::any_of(symbols, extends_it));
  });
}

/// Without template arguments too: all instances of a template have the same lines.
std::string name_in_source(std::string_view name) {
  std::string brief = brief_name(name);
  for (std::size_t open = brief.find('<', 1); open != kNowhere; open = brief.find('<', open + 1)) {
    const std::size_t close = brief.find('>', open);
    if (close != kNowhere && close - open <= std::string_view("<...").size())
      brief.replace(open + 1, close - open - 1, "...");
  }
  return brief;
}

}  // namespace

std::string name_if_folded(const std::string& name, const std::string& debug_name,
                           std::span<const SymbolTable::Symbol* const> symbols, DebugInfo* debug_info) {
  const auto differs = [&](const SymbolTable::Symbol* symbol) { return symbol->name() != symbols.front()->name(); };
  if (std::ranges::none_of(symbols, differs) || are_aliases(symbols)) return name;
  std::map<std::string, std::string> functions;
  for (const SymbolTable::Symbol* symbol : symbols) {
    const std::string whole = demangle(symbol->name());
    // An alias has no definition of its own.
    if (debug_info == nullptr || is_mangled(symbol->name()) ||
        debug_info->defines_function(without_clone_suffix(whole)))
      functions.try_emplace(name_in_source(whole), whole);
  }
  if (functions.size() <= 1) return name;

  auto first = functions.extract(name_in_source(debug_name));
  if (first.empty()) first = functions.extract(name_in_source(name));
  if (first.empty()) first = functions.extract(functions.begin());
  std::vector<std::string_view> others;
  for (const auto& [brief, whole] : functions) {
    if (others.size() < kMostOthersNamed) others.push_back(brief);
  }
  const std::size_t more = functions.size() - others.size();
  return fmt::format("{}{}{}{}]", without_clone_suffix(first.mapped()), kSharesCode, fmt::join(others, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace stacktap::report
