#include "attach/commands/commands.h"
#include "attach/commands/output.h"
#include "attach/system/log.h"

namespace stacktap {

int report_command(const Invocation& invocation) {
  const Output output(invocation.report, STDOUT_FILENO);
  output.write(report::read_profiles(invocation.operands, invocation.report, say));
  return 0;
}

}  // namespace stacktap
