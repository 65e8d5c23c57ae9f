#include "report/imports/profile_assembler.h"

#include <fmt/core.h>

#include "report/text/frame_names.h"
#include "report/text/scanning.h"

namespace stacktap::report {

SourceLine ProfileAssembler::add_source(std::string_view source) {
  const std::size_t colon = source.rfind(':');
  if (colon == std::string_view::npos) return {};
  const std::uint32_t number = parse_number<std::uint32_t>(source.substr(colon + 1)).value_or(0);
  if (number == 0) return {};
  const auto [file, is_new] = files_.intern(source.substr(0, colon));
  if (is_new) profile_.files.emplace_back(files_[file]);
  return {file, number};
}

Index ProfileAssembler::add_location(const FrameText& frame) {
  Index module = kNone;
  if (!frame.module.empty()) {
    module = modules_.intern(frame.module).first;
    if (module == profile_.modules.size()) profile_.modules.push_back({.path = std::string(frame.module)});
  }
  const Index function = functions_.intern(module, names_.intern(frame.function).first);
  if (function == profile_.functions.size()) {
    Function& added = profile_.functions.emplace_back(function_called(std::string(frame.function)));
    added.module = module;
    added.named = added.named && !frame.unnamed;
  }
  profile_.locations.push_back({.module = module, .address = frame.address, .functions = {function}});
  if (const SourceLine line = add_source(frame.source); line.number != 0) profile_.locations.back().lines = {line};
  return static_cast<Index>(profile_.locations.size() - 1);
}

void ProfileAssembler::refuse_depth() const {
  lines_.fail(fmt::format("the stack is deeper than {} frames, which is the limit", kMaxStackDepth));
}

Index ProfileAssembler::add_total(const Total& total) {
  try {
    return totals_.add(total);
  } catch (const std::runtime_error& error) {
    lines_.fail(error.what());
  }
}

void ProfileAssembler::multiply_weights(Index event, std::uint64_t factor) {
  try {
    totals_.multiply_weights(event, factor);
  } catch (const std::runtime_error& error) {
    lines_.fail(error.what());
  }
}

Profile ProfileAssembler::finish() && {
  profile_.run.stacks = std::move(stacks_).take();
  profile_.run.totals = std::move(totals_).take();
  return std::move(profile_);
}

}  // namespace stacktap::report
