#include "report/analysis/own/interpreters.h"

#include <set>

#include "report/analysis/frame_filter.h"

namespace stacktap::report {
namespace {

const Function& outermost_function(const Profile& profile, const StackNode& node) {
  return profile.functions[profile.locations[node.location].functions.back()];
}

/// A run of Python frames always lies directly under the native frame that evaluates it.
std::set<Index> modules_that_run_python(const Profile& profile) {
  std::set<Index> modules;
  for (const StackNode& node : profile.run.stacks) {
    if (node.parent == kNone || outermost_function(profile, node).language != kPythonLanguage) continue;
    const Function& caller = outermost_function(profile, profile.run.stacks[node.parent]);
    if (caller.language.empty() && caller.module != kNone) modules.insert(caller.module);
  }
  return modules;
}

}  // namespace

std::vector<bool> interpreter_functions(const Profile& profile) {
  static const Pattern kPythonFile(R"(^(lib|platform-)?python)", "");
  static const Pattern kPythonFunction(R"(^_*(Py|TAIL_CALL_)|^(pymain|pyrun)_|vectorcall|^(cfunction|slot|builtin)_)",
                                       "");
  std::vector<bool> found(profile.functions.size());
  for (const Index module : modules_that_run_python(profile)) {
    // In a program that has the interpreter linked in, only names tell the two apart.
    const bool is_all_python = kPythonFile.found_in(module_name(profile, module));
    for (Index index = 0; index < found.size(); ++index) {
      const Function& function = profile.functions[index];
      if (function.module != module) continue;
      found[index] = is_all_python || !function.named || kPythonFunction.found_in(function.name);
    }
  }
  return found;
}

}  // namespace stacktap::report
