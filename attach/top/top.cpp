// `top`: the last seconds of a profile, live in the terminal.
#include <deque>

#include "attach/commands/commands.h"
#include "attach/control/follower.h"
#include "attach/top/top_view.h"
#include "record/sinks/output.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/signal_queue.h"
#include "report/model/merger.h"
#include "report/text/layout.h"
#include "report/text/printable.h"

namespace stacktap {
namespace {

constexpr std::size_t kSecondsShown = 5;
constexpr std::size_t kSecondsKept = 300;
constexpr std::string_view kKeys = "q quit  s sort  p pause  Enter callers  Esc back  w save";

class Top {
 public:
  explicit Top(const Invocation& invocation)
      : options_(invocation.report),
        follower_(invocation.operands.front(), invocation.plan(), {invocation.trust_seccomp},
                  [this](const report::Profile& period) { take(period); }) {}

  /// Returns the names of the recordings that it saved.
  std::vector<std::string> run(const SignalQueue& signals) {
    const Screen screen;
    for (std::uint64_t period_end = now() + kSecond / 4; !signals.next();) {
      for (int key = Screen::next_key(); key != kNoKey; key = Screen::next_key()) {
        if (key == 'q') return saved_;
        press(key);
      }
      if (std::exchange(changed_, false)) draw();
      follower_.work(STDIN_FILENO, period_end);
      if (now() < period_end) continue;
      follower_.close_period();
      period_end = now() + kSecond;
      changed_ = true;
    }
    return saved_;
  }

 private:
  [[nodiscard]] report::Profile last(std::size_t seconds) const {
    report::Merger merger;
    for (std::size_t i = periods_.size() - std::min(periods_.size(), seconds); i < periods_.size(); ++i)
      merger.add(report::decode_recording(periods_[i]));
    return std::move(merger).finish();
  }

  void take(const report::Profile& period) {
    periods_.push_back(report::encode_recording(period));
    if (periods_.size() > kSecondsKept) periods_.pop_front();
    if (!paused_) view_.set_profile(last(kSecondsShown), options_);
  }

  void save() {
    follower_.close_period();
    const std::string file = save_quietly(last(kSecondsKept));
    message_ =
        file.empty() ? "The recording could be saved neither here nor in the temporary directory" : "Saved " + file;
    if (!file.empty()) saved_.push_back(file);
  }

  void press(int key) {
    changed_ = true;
    message_.clear();
    if (key == 'p' || key == ' ') paused_ = !paused_;
    if (key == 'w') save();
    view_.press(key);
  }

  void draw() const {
    std::vector<ScreenLine> lines = view_.lines(Screen::width(), std::max<std::size_t>(Screen::height(), 2) - 2);
    lines.insert(lines.begin(),
                 {report::printable(fmt::format("stacktap top{}: {}", paused_ ? " (paused)" : "", follower_.state())),
                  ScreenLine::Style::heading});
    lines.push_back({message_.empty() ? std::string(kKeys) : report::printable(message_), ScreenLine::Style::selected});
    for (ScreenLine& line : lines) line.text = report::clip_end(line.text, Screen::width());
    Screen::show(lines);
  }

  const report::ReportOptions& options_;
  TopView view_;
  std::deque<std::string> periods_;  ///< As recordings.
  std::vector<std::string> saved_;
  std::string message_;
  bool paused_ = false;
  bool changed_ = true;
  Follower follower_;
};

}  // namespace

int top_command(const Invocation& invocation) {
  report::validate(invocation.report);
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    wrong_call("top needs a terminal. For a script, use: stacktap -d 5 -o flat=20 {}", invocation.operands.front());
  }
  const SignalQueue signals = SignalQueue::of_endings();
  for (const std::string& file : Top(invocation).run(signals)) say("saved " + file);
  return 0;
}

}  // namespace stacktap
