// The commands. Each returns the exit status, and throws what `main` prints.
#pragma once

#include <string_view>

#include "attach/commands/invocation.h"

namespace stacktap {

int collect_command(const Invocation& invocation);
int run_command(const Invocation& invocation);
int start_command(const Invocation& invocation);
int stop_command(const Invocation& invocation);
int status_command(const Invocation& invocation);
int dump_command(const Invocation& invocation);
int detach_command(const Invocation& invocation);
int stacks_command(const Invocation& invocation);
int list_command(const Invocation& invocation);
int report_command(const Invocation& invocation);
int diff_command(const Invocation& invocation);
int top_command(const Invocation& invocation);
int serve_command(const Invocation& invocation);
int doctor_command(const Invocation& invocation);

/// The recorder that an agent starts for `STACKTAP=settings`.
int record_preloaded(std::string_view settings);

/// What an agent runs for a call of the C API. `action` is start, dump or stop.
int c_api_command(std::string_view action, const std::string& pid, const std::string& file, std::string_view options);

}  // namespace stacktap
