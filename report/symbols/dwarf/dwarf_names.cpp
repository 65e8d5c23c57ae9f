#include "report/symbols/dwarf/dwarf_names.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>

#include "report/symbols/dwarf/attributes.h"
#include "report/text/demangle.h"

namespace stacktap::report {
namespace {

constexpr int kMostScopes = 64;

/// The DIE that stands in the function's scope.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int count = 0; count < kMostReferences; ++count) {
    const auto origin = origin_of(die);
    if (!origin) break;
    die = *origin;
  }
  return die;
}

bool is_in_c(Dwarf_Die die) {
  Dwarf_Die unit;
  const int language = dwarf_srclang(dwarf_diecu(&die, &unit, nullptr, nullptr));
  return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

std::string unnamed_scope(Dwarf_Die die) {
  if (dwarf_tag(&die) == DW_TAG_namespace) return "(anonymous namespace)";
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  dwarf_formudata(dwarf_attr(&die, DW_AT_decl_line, &attribute), &line);
  return line == 0 ? "{unnamed type}" : fmt::format("{{unnamed type at line {}}}", line);
}

}  // namespace

std::string DwarfNames::name_of(Dwarf_Die function) {
  return text_of(function, DW_AT_name).empty() && text_of(function, DW_AT_linkage_name).empty()
             ? ""
             : scoped_name(function, 0);
}

std::string DwarfNames::scoped_name(Dwarf_Die die, int depth) {
  const int tag = dwarf_tag(&die);
  if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
    for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
      // In C, a linkage name is an alias such as `__GI___libc_malloc`.
      const std::string_view symbol = text_of(die, attribute);
      if (is_mangled(symbol)) return demangle(symbol);
    }
  }
  std::string name(text_of(die, DW_AT_name));
  die = declaration_of(die);
  if (is_in_c(die)) return name;
  if (name.empty()) name = unnamed_scope(die);
  for (Dwarf_Die scope; depth < kMostScopes && find_parent(die, scope); die = scope) {
    if (dwarf_tag(&scope) != DW_TAG_lexical_block) return scoped_name(scope, depth + 1) + "::" + name;
  }
  return name;
}

// A DIE does not know its parent, but it lies after it and before the parent's next sibling.
bool DwarfNames::find_parent(Dwarf_Die die, Dwarf_Die& parent) {
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return false;
  for (int depth = 0; depth < kMostScopes; ++depth) {
    const auto [entry, is_new] = children_.try_emplace(parent.addr);
    std::vector<Dwarf_Die>& children = entry->second;
    Dwarf_Die child;
    for (bool more = is_new && dwarf_child(&parent, &child) == 0; more; more = dwarf_siblingof(&child, &child) == 0) {
      children.push_back(child);
    }
    const auto after = std::ranges::upper_bound(children, die.addr, {}, &Dwarf_Die::addr);
    if (after == children.begin()) break;
    if (std::prev(after)->addr == die.addr) return depth > 0;
    parent = *std::prev(after);
  }
  return false;
}

}  // namespace stacktap::report
