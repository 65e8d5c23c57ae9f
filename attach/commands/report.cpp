#include <malloc.h>

#include "attach/commands/commands.h"
#include "record/sinks/growing_mark.h"
#include "record/sinks/output.h"
#include "record/system/log.h"

namespace stacktap {

int report_command(const Invocation& invocation) {
  // Each stage frees large arrays. Kept for the next stage, they spare it the page faults of fresh memory.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  const Output output(invocation.report, STDOUT_FILENO);
  for (const std::string& file : invocation.operands) await_last_part(file);
  output.write(report::read_profiles(invocation.operands, invocation.report, say));
  return 0;
}

}  // namespace stacktap
