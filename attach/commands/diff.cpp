#include "report/diff.h"

#include <fmt/format.h>

#include <sstream>

#include "attach/commands/commands.h"
#include "record/sinks/growing_mark.h"
#include "record/sinks/output.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {

int diff_command(const Invocation& invocation) {
  constexpr std::size_t kMostNamed = 5;
  const auto& files = invocation.operands;
  if (files.size() != 2) wrong_call("diff takes two profiles, as in: stacktap diff BEFORE AFTER");
  if (files[0] == "-" && files[1] == "-") wrong_call("standard input can be only one of the two profiles");
  report::check_diff_outputs(invocation.report);
  const Output output(invocation.report, STDOUT_FILENO);
  const auto read = [&](const std::string& file) {
    await_last_part(file);
    return report::NamedProfile{file, report::read_profiles({&file, 1}, output.options(), say)};
  };
  report::NamedProfile before = read(files[0]);
  const auto comparison = report::compare(std::move(before), read(files[1]), output.options(), invocation.diff.scaling);
  std::ostringstream text;
  report::write_comparison(comparison, output.options(), invocation.diff, text);
  output.write_bytes(text.view());

  if (!invocation.diff.fail_above) return 0;
  const auto found = report::regressions(comparison, *invocation.diff.fail_above);
  if (found.empty()) return 0;
  const auto named = std::span(found).first(std::min(found.size(), kMostNamed));
  say(fmt::format("regression above {:g}%: {}{}", 100 * *invocation.diff.fail_above, fmt::join(named, ", "),
                  named.size() < found.size() ? fmt::format(" and {} more", found.size() - named.size()) : ""));
  return 1;
}

}  // namespace stacktap
