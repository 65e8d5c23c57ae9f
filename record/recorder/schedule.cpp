#include "record/recorder/schedule.h"

#include <filesystem>

#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

report::ReportOptions with_file(report::ReportOptions options, std::string_view prefix) {
  const std::filesystem::path file = options.file.empty() ? "stacktap-%p-%t.stacktap" : options.file;
  if (options.file.empty() && !options.output.empty())
    wrong_call("with --loop or --trigger, -o needs a file to go to. Give -f");
  options.file = std::filesystem::path(file).replace_filename(std::string(prefix) + file.filename().string());
  return options;
}

void check_last_files(const std::optional<FileSeries>& files) {
  if (const std::size_t lost = files ? files->files_lost() : 0)
    fail("the last {} could not be written: {}", lost == 1 ? "file" : fmt::format("{} files", lost), files->trouble());
}

}  // namespace

Schedule::Schedule(ScheduleOptions options, const report::ReportOptions& report, int stream)
    : options_(std::move(options)), is_delayed_(options_.delay != 0) {
  if (!options_.trigger.empty()) {
    trigger_.emplace(TriggerCondition::parse(options_.trigger));
    spike_files_.emplace(with_file(report, options_.loop != 0 ? "spike-" : ""), options_.keep);
    spikes_.emplace(options_.trigger, *spike_files_, recent_);
  }
  if (options_.loop != 0) period_files_.emplace(with_file(report, ""), options_.keep);
  if (period() != 0) return;
  if (options_.keep != 0) wrong_call("--keep is for a series of files. Add --loop or --trigger");
  output_.emplace(report, stream);
}

std::uint64_t Schedule::period() const {
  constexpr std::uint64_t kFlightRecorderPeriod = 20 * kSecond;
  return options_.loop == 0 && trigger_ ? kFlightRecorderPeriod : options_.loop;
}

const std::string& Schedule::file() const {
  if (output_) return output_->file();
  return period_files_ ? period_files_->pattern() : spike_files_->pattern();
}

void Schedule::begin(Recorder& recorder, const std::vector<pid_t>& pids) {
  recorder_ = &recorder;
  recorder.add_sink(recent_);
  if (period_files_) period_files_->set_pid(pids.front()), recorder.add_sink(*period_files_);
  if (spikes_) spike_files_->set_pid(pids.front()), spikes_->watch(pids);
  recorder.answers.file = spikes_ && !period_files_ ? "" : file();
  if (is_continuous())
    recorder.answers.with_history = [this](report::Profile current) { return recent_.with(std::move(current)); };
  recorder.answers.trouble = [this] {
    const std::string trouble = period_files_ ? period_files_->trouble() : "";
    return trouble.empty() && spike_files_ ? spike_files_->trouble() : trouble;
  };
  if (!is_delayed_) keep_parts();
  const std::uint64_t time = now();
  if (options_.duration) end_ = time + options_.delay + *options_.duration;
  if (is_delayed_ || period() != 0) period_end_ = time + (is_delayed_ ? options_.delay : period());
}

void Schedule::keep_parts() {
  constexpr std::uint64_t kShortestWorthKeeping = 30 * kSecond;
  // A script may take the appearance of the file for the end of a short profile.
  constexpr std::uint64_t kLongestAwaited = 10 * kSecond;
  const bool may_be_awaited = options_.is_in_background && options_.duration.value_or(UINT64_MAX) <= kLongestAwaited;
  if (output_ && !may_be_awaited) recorder_->keep_parts_in(output_->journal_place());
  if (period_files_ && options_.loop >= kShortestWorthKeeping) recorder_->keep_parts_in(period_files_->journal_place());
}

void Schedule::end_period() {
  if (is_delayed_.exchange(false)) {
    recorder_->drop_period();
    recorder_->targets.store.header().paused = 0;
    keep_parts();
  } else if (!recorder_->sinks_are_behind()) {
    recorder_->close_period();
  }
  if (period() == 0) period_end_ = UINT64_MAX;
  while (period_end_ <= now()) period_end_ += period();
}

void Schedule::watch_for_spike() {
  if (trigger_->fires(recorder_->targets.processes) && spike_end_ == UINT64_MAX) {
    spike_end_ = now() + SpikeFiles::kAfter;
    spikes_->begin_spike();
  }
  if (now() < spike_end_) return;
  recorder_->look([this](const Period& current) { spikes_->save_spike(current.profile()); });
  spike_end_ = UINT64_MAX;
}

void Schedule::work(const SignalQueue& signals) {
  const std::uint64_t due = std::min({end_, period_end_, spike_end_});
  recorder_->work(signals.fd(), recorder_->stopped() ? UINT64_MAX : due);
  if (now() >= end_) recorder_->stop();
  if (recorder_->stopped()) return;
  if (now() >= period_end_ && period_end_ < end_) end_period();
  if (trigger_ && !is_delayed_) watch_for_spike();
}

void Schedule::work_to_the_end(const SignalQueue& signals, const std::function<void()>& each_round) {
  while (!recorder_->stopped() && !recorder_->targets.processes.have_ended() && !signals.next()) {
    each_round();
    work(signals);
  }
  recorder_->stop();
}

void Schedule::finish(const Period& last) {
  if (is_delayed_) say("the profile ended before --delay had passed, so it is empty");
  if (output_) output_->write_and_keep(last);
  if (period_files_) period_files_->finish(last.profile());
  if (spikes_) spikes_->finish(last.profile());
  check_last_files(period_files_);
  check_last_files(spike_files_);
}

}  // namespace stacktap
