// `serve` in the main program, which hands over to the one that has the HTTP library.
#include <unistd.h>

#include "attach/commands/commands.h"
#include "record/system/errors.h"
#include "record/system/own_process.h"
#include "record/system/procfs.h"

namespace stacktap {

int serve_command(const Invocation& /*invocation*/) {
  const std::string program = installed_file("bin/stacktap-serve");
  std::vector<std::string> arguments = proc::arguments_of(getpid());
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  execv(program.c_str(), pointers.data());
  fail_with_errno("cannot run {}", program);
}

}  // namespace stacktap
