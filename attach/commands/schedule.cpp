#include "attach/commands/schedule.h"

#include <sys/wait.h>

#include <filesystem>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kBeforeSpike = 10 * kSecond;
constexpr std::uint64_t kAfterSpike = 5 * kSecond;
constexpr std::uint64_t kFlightRecorderPeriod = 20 * kSecond;

report::ReportOptions with_file(report::ReportOptions options, std::string_view prefix) {
  const std::filesystem::path file = options.file.empty() ? "stacktap-%p-%t.stacktap" : options.file;
  if (options.file.empty() && !options.output.empty())
    wrong_call("with --loop or --trigger, -o needs a file to go to. Give -f");
  options.file = std::filesystem::path(file).replace_filename(std::string(prefix) + file.filename().string());
  return options;
}

/// How the process ended, unless it runs on or has exited with status 0.
std::optional<std::string> bad_ending(const report::Activity& activity, pid_t pid) {
  const auto life = std::ranges::find(activity.processes, pid, &report::ProcessLife::pid);
  if (life == activity.processes.end() || !life->end || life->status == 0) return std::nullopt;
  if (!life->status) return "ended without calling exit";
  if (WIFSIGNALED(*life->status)) return fmt::format("was killed by signal {}", WTERMSIG(*life->status));
  return fmt::format("exited with status {}", WEXITSTATUS(*life->status));
}

}  // namespace

Schedule::Schedule(const Invocation& invocation, int stream)
    : duration_(invocation.duration), delay_(invocation.delay), trigger_text_(invocation.trigger) {
  if (!trigger_text_.empty()) {
    trigger_.emplace(TriggerCondition::parse(trigger_text_));
    spike_files_.emplace(with_file(invocation.report, invocation.loop != 0 ? "spike-" : ""), invocation.keep);
    period_ = kFlightRecorderPeriod;
  }
  if (invocation.loop != 0) {
    period_files_.emplace(with_file(invocation.report, ""), invocation.keep);
    period_ = invocation.loop;
  }
  if (period_ != 0) return;
  if (invocation.keep != 0) wrong_call("--keep is for a series of files. Add --loop or --trigger");
  output_.emplace(invocation.report, stream);
}

const std::string& Schedule::file() const {
  if (output_) return output_->file();
  return period_files_ ? period_files_->pattern() : spike_files_->pattern();
}

void Schedule::begin(Recorder& recorder, pid_t target) {
  recorder_ = &recorder;
  target_ = target;
  recorder.file = spike_files_ && !period_files_ ? "" : file();
  recorder.with_history = [this](report::Profile current) { return recent_.with(std::move(current)); };
  const std::uint64_t time = now();
  if (duration_) end_ = time + delay_ + *duration_;
  if (delay_ != 0 || period_ != 0) period_end_ = time + (delay_ != 0 ? delay_ : period_);
}

void Schedule::write(FileSeries& files, report::Profile profile, std::string_view announcement) {
  if (files_lost_ != 0) {
    profile.run.notes.push_back(fmt::format("{} before this one could not be written ({}).",
                                            files_lost_ == 1 ? "The file" : fmt::format("The {} files", files_lost_),
                                            recorder_->trouble));
  }
  try {
    const std::string name = files.write(std::move(profile), target_);
    announcement.empty() ? say_verbosely("wrote " + name) : say(fmt::format("{}; saved {}", announcement, name));
    if (std::exchange(files_lost_, 0) != 0) say("files can be written again");
    recorder_->trouble.clear();
  } catch (const std::runtime_error& error) {
    recorder_->trouble = error.what();
    if (files_lost_++ == 0)
      say(fmt::format("{}. Sampling goes on, and earlier files stay; make room for the next", error.what()));
  }
}

void Schedule::end_period() {
  report::Profile period = recorder_->close_period();
  if (std::exchange(delay_, 0) != 0) {
    recorder_->store().header().paused = 0;
    period_end_ = period_ != 0 ? period_end_ + period_ : UINT64_MAX;
    return;
  }
  recent_.add(period);
  if (period_files_) write(*period_files_, std::move(period), "");
  while (period_end_ <= now()) period_end_ += period_;
}

void Schedule::save_last_seconds(const report::Profile& current, const std::string& cause) {
  report::Profile profile = recent_.with(current);
  if (profile.run.duration > kBeforeSpike + kAfterSpike) {
    report::narrow(profile, {.output = "recording",
                             .time = {.from = fmt::format("-{}s", (kBeforeSpike + kAfterSpike) / kSecond)}});
  }
  profile.run.notes.push_back(fmt::format("Saved because {}.", cause));
  write(*spike_files_, std::move(profile), cause);
  spike_end_ = UINT64_MAX;
  ++spikes_;
}

void Schedule::watch_for_spike() {
  if (trigger_->fires(recorder_->processes()) && spike_end_ == UINT64_MAX) spike_end_ = now() + kAfterSpike;
  if (now() >= spike_end_) save_last_seconds(recorder_->profile(), trigger_text_);
}

void Schedule::work(const SignalQueue& signals) {
  recorder_->work(signals.fd(), recorder_->stopped() ? UINT64_MAX : std::min({end_, period_end_, spike_end_}));
  if (now() >= end_) recorder_->stop();
  if (recorder_->stopped()) return;
  if (now() >= period_end_ && period_end_ < end_) end_period();
  if (trigger_ && delay_ == 0) watch_for_spike();
}

void Schedule::work_to_the_end(const SignalQueue& signals, const std::function<void()>& each_round) {
  while (!recorder_->stopped() && !recorder_->targets_ended() && !signals.next()) {
    each_round();
    work(signals);
  }
  recorder_->stop();
}

void Schedule::finish(const report::Profile& last) {
  if (delay_ != 0) say("the profile ended before --delay had passed, so it is empty");
  if (output_) return output_->write_and_keep(last);
  if (period_files_) write(*period_files_, last, "");
  if (trigger_ && spike_end_ != UINT64_MAX) {
    save_last_seconds(last, trigger_text_);
  } else if (const auto ending = trigger_ ? bad_ending(last.run.activity, target_) : std::nullopt) {
    save_last_seconds(last, fmt::format("process {} {}", target_, *ending));
  } else if (trigger_ && spikes_ == 0) {
    say(fmt::format("{} never came true, so no spike was saved", trigger_text_));
  }
  if (files_lost_ != 0)
    fail("the last {} could not be written: {}", files_lost_ == 1 ? "file" : fmt::format("{} files", files_lost_),
         recorder_->trouble);
}

}  // namespace stacktap
