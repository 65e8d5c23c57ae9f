#include "report/symbols/cancellable_calls.h"

#include <algorithm>
#include <map>

#include "core/options/values.h"
#include "report/model/labels.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

/// `function`, or `function=call` where the two differ.
constexpr std::string_view kCancellableCalls =
    "accept accept4 clock_nanosleep close connect copy_file_range epoll_pwait epoll_pwait2 epoll_wait fallocate "
    "fallocate64=fallocate fdatasync fsync getrandom msgrcv msgsnd msync open=openat open64=openat openat "
    "openat64=openat poll ppoll pread=pread64 pread64 preadv preadv64=preadv pselect=pselect6 pwrite=pwrite64 pwrite64 "
    "pwritev pwritev64=pwritev read readv recv=recvfrom recvfrom recvmmsg recvmsg select=pselect6 send=sendto sendmmsg "
    "sendmsg sendto splice sync_file_range tee vmsplice wait4 waitid write writev";

/// Empty if it is none of those.
std::string_view call_made_by(std::string_view function) {
  for (const std::string_view prefix : {"__GI_", "__libc_", "__"})
    function.remove_prefix(function.starts_with(prefix) ? prefix.size() : 0);
  for (std::string_view rest = kCancellableCalls; !rest.empty();) {
    std::string_view call = take_item(rest, ' ');
    if (take_item(call, '=') == function) return call.empty() ? function : call;
  }
  return {};
}

std::string call_at(const Profile& profile, Index stack) {
  constexpr int kMostInnerFrames = 4;
  for (int depth = 0; stack != kNone && depth < kMostInnerFrames; ++depth, stack = profile.run.stacks[stack].parent) {
    const Function& function =
        profile.functions[profile.locations[profile.run.stacks[stack].location].functions.back()];
    if (!module_name(profile, function.module).starts_with("libc.so")) break;
    if (std::string call(call_made_by(brief_name(function.name))); !call.empty()) return call;
  }
  return {};
}

}  // namespace

void name_cancellable_calls(Profile& profile) {
  Run& run = profile.run;
  std::map<Labels, Index> known;
  for (Index labels = 0; labels < run.labels.size(); ++labels) known.try_emplace(run.labels[labels], labels);
  for (std::vector<Total>* totals : {&run.totals, &run.waits}) {
    for (Total& total : *totals) {
      const std::string_view given = label_of(run, total.labels, kCallLabel);
      const std::string call = given == kUnknownCall || given == "restart_syscall" ? call_at(profile, total.stack) : "";
      if (call.empty()) continue;
      Labels labels = run.labels[total.labels];
      std::ranges::find(labels, kCallLabel, &Labels::value_type::first)->second = call;
      const auto [entry, is_new] = known.try_emplace(labels, static_cast<Index>(run.labels.size()));
      if (is_new) run.labels.push_back(std::move(labels));
      total.labels = entry->second;
    }
  }
}

}  // namespace stacktap::report
