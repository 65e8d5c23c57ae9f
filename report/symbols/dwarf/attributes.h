// The attributes of a DIE, with those that it takes from the DIEs that it refers to.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string_view>

namespace stacktap::report {

inline constexpr int kMostReferences = 16;

/// The DIE that the attribute `name` of `die` refers to.
inline std::optional<Dwarf_Die> referenced_by(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute link;
  if (dwarf_attr(&die, name, &link) == nullptr) return std::nullopt;
  // libdw 0.188 looks for DWARF 5's reference to a shared file in the wrong file. GNU's has the same layout.
  if (link.form == DW_FORM_ref_sup4) link.form = DW_FORM_GNU_ref_alt;
  return dwarf_formref_die(&link, &die) != nullptr ? std::optional(die) : std::nullopt;
}

/// The abstract function of an inlined call or of a copy, or the declaration of a definition.
inline std::optional<Dwarf_Die> origin_of(Dwarf_Die die) {
  const auto origin = referenced_by(die, DW_AT_abstract_origin);
  return origin ? origin : referenced_by(die, DW_AT_specification);
}

/// As `dwarf_attr_integrate`, which has the fault above.
inline Dwarf_Attribute* find_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute& found) {
  std::optional<Dwarf_Die> holder = die;
  for (int count = 0; holder && count < kMostReferences; ++count, holder = origin_of(*holder)) {
    if (dwarf_attr(&*holder, name, &found) != nullptr) return &found;
  }
  return nullptr;
}

inline bool has_attribute(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return find_attribute(die, name, attribute) != nullptr;
}

/// Empty if there is none.
inline std::string_view text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(find_attribute(die, name, attribute));
  return text == nullptr ? "" : text;
}

}  // namespace stacktap::report
