#include "report/analysis/frame_filter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <stdexcept>

#include "report/analysis/function_names.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report {

Pattern::Pattern(const std::string& expression, std::string_view option)
    : compiled_(std::make_shared<const RE2>(expression, RE2::Quiet)) {
  if (compiled_->ok()) return;
  throw std::invalid_argument(
      fmt::format("{} needs a regular expression ({}). Put \\ before a sign that is meant as itself, as in operator\\(",
                  option, printable(compiled_->error())));
}

bool Pattern::found_in(std::string_view text) const {
  return RE2::PartialMatch({text.data(), text.size()}, *compiled_);  // Each version has its own type of view.
}

std::vector<std::string> terse_names(std::span<const std::string> shown) {
  constexpr std::size_t kTerseWidth = 22;
  static const RE2 cut_in_a_word(R"(\w\.\.\.)");
  std::vector<std::string> terse = short_names(shown, kTerseWidth);
  // A box knows better where to cut, since it knows its width.
  for (std::size_t index = 0; index < terse.size(); ++index) {
    if (RE2::PartialMatch(terse[index], cut_in_a_word)) terse[index] = shown[index];
  }
  return terse;
}

std::vector<std::string> terse_names(const Profile& profile) {
  const FunctionNames names(profile, {});
  std::vector<std::string> shown;
  for (Index index = 0; index < profile.functions.size(); ++index) shown.push_back(names.shown(index));
  return terse_names(shown);
}

// page/web/model/search.js has the same rules, and a test compares the two.
FrameFilter::FrameFilter(const Profile& profile, const std::string& expression, std::string_view option) {
  const FunctionNames names(profile, {});
  std::string bare = expression;
  RE2::GlobalReplace(&bare, R"(^[^`]*`|( \S+)?:\d+$)", "");
  bool is_name = false;
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const std::string& shown = names.shown(index);
    is_name = is_name || expression == profile.functions[index].name || expression == shown || bare == shown;
  }
  const Pattern pattern(is_name ? RE2::QuoteMeta(expression) : expression, option);
  const auto has = [&](char sign) { return expression.find(sign) != std::string::npos; };
  const auto path_of = [&](std::string_view path) { return has('/') ? path : file_name(path); };
  for (const std::string& file : profile.files) files_.push_back(pattern.found_in(path_of(file)));
  std::vector<bool> modules;
  for (const Module& module : profile.modules) modules.push_back(pattern.found_in(path_of(module.path)));

  const auto label_of = [&](Index function) {
    const std::string_view module = module_name(profile, profile.functions[function].module);
    return has('`') ? fmt::format("{}`{}", module, names.shown(function)) : names.shown(function);
  };
  const std::vector<std::string> terse = terse_names(profile);
  for (Index index = 0; index < profile.functions.size(); ++index) {
    const Function& function = profile.functions[index];
    functions_.push_back((function.module != kNone && modules[function.module]) || pattern.found_in(function.name) ||
                         pattern.found_in(names.shown(index)) || pattern.found_in(brief_name(function.name)) ||
                         terse[index].find(expression) != std::string::npos ||
                         (has('`') && pattern.found_in(label_of(index))));
  }

  std::uint32_t number = 0;
  if (!RE2::PartialMatch(expression, R"(:(\d+)\$?$)", &number)) return;
  for (const Location& location : profile.locations) {
    for (std::size_t frame = 0; frame < location.lines.size(); ++frame) {
      const SourceLine line = location.lines[frame];
      if (line.file == kNone || line.number != number) continue;
      const std::string place = fmt::format("{}:{}", path_of(profile.files[line.file]), number);
      const std::string label = label_of(location.functions[frame]);
      if (pattern.found_in(place) || pattern.found_in(fmt::format("{} {}", label, place)) ||
          pattern.found_in(fmt::format("{}:{}", label, number))) {
        lines_.emplace(location.functions[frame], line);
      }
    }
  }
}

bool FrameFilter::matches(const Location& location, std::size_t frame) const {
  const Index function = location.functions[frame];
  const SourceLine line = line_of(location, frame);
  return functions_[function] || (line.file != kNone && files_[line.file]) || lines_.contains({function, line});
}

bool FrameFilter::matches_any_frame(const Location& location) const {
  for (std::size_t frame = 0; frame < location.functions.size(); ++frame) {
    if (matches(location, frame)) return true;
  }
  return false;
}

}  // namespace stacktap::report
