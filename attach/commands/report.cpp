#include "attach/commands/commands.h"
#include "attach/commands/output.h"

namespace stacktap {

int report_command(const Invocation& invocation) {
  const Output output(invocation.report, STDOUT_FILENO);
  output.write(report::read_profiles(invocation.operands));
  return 0;
}

}  // namespace stacktap
