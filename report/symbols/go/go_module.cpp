#include "report/symbols/go/go_module.h"

#include <fmt/core.h>

namespace stacktap::report {

std::unique_ptr<GoModule> GoModule::open(const ElfFile& file, CodePool& pool) {
  const bool is_marked = file.section(".go.buildinfo") || file.section(".gopclntab");
  if (!is_marked && !file.sections().empty()) return nullptr;
  auto module = std::make_unique<GoModule>(file, pool);
  return is_marked || module->symbols_ ? std::move(module) : nullptr;
}

GoModule::GoModule(const ElfFile& file, CodePool& pool) : image_(file), has_compiled_c_(file.section(".eh_frame")) {
  auto table = runtimes::go::find_table(image_.module(), image_);
  if (!table) {
    image_.relocate();
    table = runtimes::go::find_table(image_.module(), image_);
  }
  if (table) symbols_.emplace(*table, image_, pool);
}

std::vector<std::string> GoModule::notes(const std::string& path) const {
  if (!symbols_) {
    return {fmt::format(
        "{} has Go code, but no table of functions that stacktap can read, which are those of Go 1.13 to 1.26. "
        "Its stacks may end early, and only its symbols and debug data give names.",
        path)};
  }
  if (symbols_->knows_inlined_calls()) return {};
  return {fmt::format(
      "{} keeps Go's records of inlined calls in a way that stacktap does not know, so inlined code counts as "
      "its caller's and has no lines.",
      path)};
}

}  // namespace stacktap::report
