#include "record/sinks/spike_files.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "record/system/log.h"

namespace stacktap {
namespace {

/// How the process ended, unless it runs on or has exited with status 0.
std::optional<std::string> bad_ending(const report::Activity& activity, pid_t pid) {
  const auto life = std::ranges::find(activity.processes, pid, &report::ProcessLife::pid);
  if (life == activity.processes.end() || !life->end || life->status == 0) return std::nullopt;
  if (!life->status) return "ended without calling exit";
  if (WIFSIGNALED(*life->status)) return fmt::format("was killed by signal {}", WTERMSIG(*life->status));
  return fmt::format("exited with status {}", WEXITSTATUS(*life->status));
}

}  // namespace

void SpikeFiles::save(const report::Profile& current, const std::string& cause) {
  report::Profile profile = recent_.with(current);
  if (profile.run.duration > kBefore + kAfter) {
    report::narrow(profile,
                   {.output = "recording", .time = {.from = fmt::format("-{}s", (kBefore + kAfter) / kSecond)}});
  }
  profile.run.notes.push_back(fmt::format("Saved because {}.", cause));
  const std::string name = files_.write(std::move(profile));
  if (!name.empty()) say(fmt::format("{}; saved {}", cause, name));
}

void SpikeFiles::save_spike(const report::Profile& current) {
  ++spikes_saved_;
  save(current, condition_);
}

void SpikeFiles::finish(const report::Profile& last) {
  if (spikes_saved_ < spikes_begun_) return save_spike(last);
  for (const pid_t pid : watched_) {
    if (const auto ending = bad_ending(last.run.activity, pid))
      return save(last, fmt::format("process {} {}", pid, *ending));
  }
  if (spikes_saved_ == 0) say(fmt::format("{} never came true, so no spike was saved", condition_));
}

}  // namespace stacktap
