#include "report/analysis/frame_filter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <stdexcept>

#include "report/analysis/function_names.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"

namespace stacktap::report {

Pattern::Pattern(const std::string& expression, std::string_view option)
    : compiled_(std::make_shared<const RE2>(expression, RE2::Quiet)) {
  if (compiled_->ok()) return;
  throw std::invalid_argument(
      fmt::format("{} needs a regular expression ({}). Put \\ before a sign that is meant as itself, as in operator\\(",
                  option, printable(compiled_->error())));
}

bool Pattern::found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

FrameFilter::FrameFilter(const Profile& profile, const std::string& expression, std::string_view option) {
  const Pattern pattern(expression, option);
  const bool whole_paths = expression.find('/') != std::string::npos;
  const auto matches_path = [&](std::string_view path) {
    return pattern.found_in(whole_paths ? path : file_name(path));
  };
  for (const std::string& file : profile.files) files_.push_back(matches_path(file));
  std::vector<bool> modules;
  for (const Module& module : profile.modules) modules.push_back(matches_path(module.path));

  const FunctionNames names(profile, {});
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const Function& function = profile.functions[index];
    functions_.push_back((function.module != kNone && modules[function.module]) || pattern.found_in(function.name) ||
                         pattern.found_in(names.shown(index)) || pattern.found_in(brief_name(function.name)));
  }
}

bool FrameFilter::matches(const Location& location, std::size_t frame) const {
  const Index file = line_of(location, frame).file;
  return functions_[location.functions[frame]] || (file != kNone && files_[file]);
}

bool FrameFilter::matches_any_frame(const Location& location) const {
  for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
    if (matches(location, frame)) return true;
  }
  return false;
}

}  // namespace stacktap::report
