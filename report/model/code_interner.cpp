#include "report/model/code_interner.h"

#include <algorithm>

namespace stacktap::report {
namespace {

template <typename... Numbers>
void append_numbers(std::string& key, const Numbers&... numbers) {
  (key.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

}  // namespace

Index CodeInterner::add_module(const Module& module, Index owner) {
  key_.clear();
  append_numbers(key_, owner, module.path.size());
  const auto [index, is_new] = modules_.intern(key_.append(module.path).append(module.build_id));
  if (is_new) {
    code_.modules.push_back(module);
  } else if (code_.modules[index].code.empty() && !module.code.empty()) {
    code_.modules[index].code = module.code;
    amended_.modules.insert(index);
  }
  return index;
}

Index CodeInterner::add_location(const Location& location) {
  key_.clear();
  append_numbers(key_, location.module, location.address, location.functions.size());
  for (const Index function : location.functions) append_numbers(key_, function);
  for (const SourceLine line : location.lines) append_numbers(key_, line.file, line.number);
  const auto [index, is_new] = locations_.intern(key_);
  if (is_new) code_.locations.push_back(location);
  Location& known = code_.locations[index];
  const bool brings_instruction = known.instruction.empty() && !location.instruction.empty();
  if (brings_instruction || location.offset < known.offset || (location.spins && !known.spins)) {
    if (brings_instruction) known.instruction = location.instruction;
    known.offset = std::min(known.offset, location.offset);
    known.spins = known.spins || location.spins;
    amended_.locations.insert(index);
  }
  return index;
}

std::vector<Index> CodeInterner::add(const Profile& profile, std::span<const Index> owners) {
  std::vector<Index> modules;
  for (const Module& module : profile.modules)
    modules.push_back(add_module(module, owners.empty() ? kNone : owners[modules.size()]));
  std::vector<Index> files;
  for (const std::string& file : profile.files) {
    const auto [index, is_new] = files_.intern(file);
    if (is_new) code_.files.push_back(file);
    files.push_back(index);
  }
  std::vector<Index> functions;
  for (const Function& function : profile.functions) {
    const Index module = translate(modules, function.module);
    const SourceLine declared{translate(files, function.declared.file), function.declared.number};
    key_.clear();
    append_numbers(key_, module, declared.file, declared.number);
    const auto [index, is_new] = functions_.intern(key_.append(function.name));
    if (is_new) {
      Function& added = code_.functions.emplace_back(function);
      added.module = module;
      added.declared = declared;
    }
    functions.push_back(index);
  }
  std::vector<Index> locations;
  Location moved;  // Its vectors keep their room from one to the next.
  for (const Location& location : profile.locations) {
    moved = location;
    moved.module = translate(modules, moved.module);
    for (Index& function : moved.functions) function = functions[function];
    for (SourceLine& line : moved.lines) line.file = translate(files, line.file);
    locations.push_back(add_location(moved));
  }
  return locations;
}

void CodeInterner::rename(Index location, Index named) {
  code_.locations[location].functions = code_.locations[named].functions;
  code_.locations[location].lines = code_.locations[named].lines;
  amended_.locations.insert(location);
}

}  // namespace stacktap::report
