#include "report/stacks/stacks.h"

#include <algorithm>
#include <sstream>

#include "attach/commands/commands.h"
#include "attach/stacks/thread_dump.h"
#include "record/sinks/output.h"
#include "record/system/errors.h"
#include "record/system/target.h"
#include "report/outputs.h"

namespace stacktap {

int stacks_command(const Invocation& invocation) {
  const report::ReportOptions& options = invocation.report;
  if (!options.output.empty() && options.output != "json")
    wrong_call("stacks prints text, or JSON with -o json, and no '{}'", options.output);
  const bool wants_json = report::asks_for(options, {"json"});
  if (!wants_json && !report::asks_for(options, {"overview"}))
    wrong_call("stacks writes text or JSON, and the name {} asks for another format", options.file);
  const Output output(options, STDOUT_FILENO);

  const bool with_children = std::ranges::none_of(
      invocation.given, [](const auto& option) { return option.first == options::kNoChildren.name; });
  report::Profile profile = dump_threads(find_targets(invocation.operands), with_children);
  report::ReportOptions frames = options;
  frames.filter.thread.clear();
  report::narrow(profile, frames);
  std::ostringstream text;
  (wants_json ? report::write_stacks_json : report::write_stacks_text)(profile, options.tree, options.filter, text);
  output.write_bytes(text.view());
  return 0;
}

}  // namespace stacktap
