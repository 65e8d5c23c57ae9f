#include "report/symbols/dwarf/variables.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "report/symbols/dwarf/attributes.h"

namespace stacktap::report {
namespace {

constexpr int kMostTypeSteps = 64;

std::optional<std::uint64_t> fixed_address(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  if (operations->atom == DW_OP_addr) return operations->number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  const bool is_indexed = operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index;
  return is_indexed && dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
                 dwarf_formaddr(&indexed, &address) == 0
             ? std::optional(address)
             : std::nullopt;
}

std::optional<std::uint64_t> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) == 0 ? std::optional(number) : std::nullopt;
}

std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  std::optional<Dwarf_Die> holder = die;
  for (int count = 0; holder && count < kMostReferences; ++count, holder = origin_of(*holder)) {
    if (const auto type = referenced_by(*holder, DW_AT_type)) return type;
  }
  return std::nullopt;
}

std::uint64_t size_of(std::optional<Dwarf_Die> type) {
  Dwarf_Word size = 0;
  return type && dwarf_aggregate_size(&*type, &size) == 0 ? size : 0;
}

/// A user does not think of these as having parts.
bool is_lock_type(Dwarf_Die type) {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"pthread_", "__gthread_", "sem_t", "mtx_t", "cnd_t", "condition_variable",
                                       "atomic<", "Atomic", "Mutex<", "RwLock<", "Condvar", "Once"});
  const std::string_view name = text_of(type, DW_AT_name);
  return std::ranges::any_of(kStarts, [name](std::string_view start) { return name.starts_with(start); });
}

/// These two add one step to `path`, take it from `offset`, and return the type that it leads to.
std::optional<Dwarf_Die> enter_element(Dwarf_Die array, std::uint64_t& offset, std::string& path) {
  const auto element = type_of(array);
  std::vector<std::uint64_t> strides{size_of(element)};
  if (strides.front() == 0) return std::nullopt;
  std::vector<std::uint64_t> counts;
  Dwarf_Die range;
  for (bool more = dwarf_child(&array, &range) == 0; more; more = dwarf_siblingof(&range, &range) == 0)
    counts.push_back(number_of(range, DW_AT_count).value_or(number_of(range, DW_AT_upper_bound).value_or(0) + 1));
  for (; counts.size() > 1; counts.pop_back()) strides.insert(strides.begin(), strides.front() * counts.back());
  for (const std::uint64_t stride : strides) {
    if (stride == 0) return std::nullopt;
    path += fmt::format("[{}]", offset / stride);
    offset %= stride;
  }
  return element;
}

std::optional<Dwarf_Die> enter_member(Dwarf_Die record, std::uint64_t& offset, std::string& path) {
  std::optional<Dwarf_Die> found;
  std::uint64_t found_start = 0;
  Dwarf_Die member;
  // An empty base class shares its place with what follows it.
  for (bool more = dwarf_child(&record, &member) == 0; more; more = dwarf_siblingof(&member, &member) == 0) {
    const auto start = number_of(member, DW_AT_data_member_location);
    if (!start || *start > offset || offset - *start >= size_of(type_of(member))) continue;
    found = member;
    found_start = *start;
  }
  if (!found) return std::nullopt;
  offset -= found_start;
  const std::string_view name = text_of(*found, DW_AT_name);
  const bool is_librarys = name.starts_with("_M_") || name.starts_with("__");
  if (!name.empty() && !is_librarys) path += fmt::format(".{}", name);
  return type_of(*found);
}

std::size_t visit_variables(Dwarf_Die& parent, const VariableVisitor& visit, int depth) {
  std::size_t count = 0;
  Dwarf_Die die;
  for (bool more = depth < kMostTypeSteps && dwarf_child(&parent, &die) == 0; more;
       more = dwarf_siblingof(&die, &die) == 0, ++count) {
    const int tag = dwarf_tag(&die);
    if (const auto address = tag == DW_TAG_variable ? fixed_address(die) : std::nullopt) visit(*address, die);
    if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
      count += visit_variables(die, visit, depth + 1);
  }
  return count;
}

}  // namespace

std::size_t for_each_variable(Dwarf_Die root, const VariableVisitor& visit) { return visit_variables(root, visit, 0); }

std::string member_path(Dwarf_Die variable, std::uint64_t offset) {
  std::string path;
  std::optional<Dwarf_Die> type = type_of(variable);
  for (int steps = 0; type && steps < kMostTypeSteps; ++steps) {
    if (is_lock_type(*type)) return path;
    const int tag = dwarf_tag(&*type);
    if (tag == DW_TAG_array_type) {
      type = enter_element(*type, offset, path);
    } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
      type = enter_member(*type, offset, path);
    } else {
      const bool is_alias =
          tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_atomic_type;
      type = is_alias ? type_of(*type) : std::nullopt;
    }
  }
  return offset == 0 ? path : fmt::format("{}+{:#x}", path, offset);
}

}  // namespace stacktap::report
