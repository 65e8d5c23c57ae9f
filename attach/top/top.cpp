// `top`: the last seconds of a profile, live in the terminal.
#include <deque>
#include <mutex>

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

/// The sink's thread keeps the periods and makes the view; the recorder's thread reads keys and draws.
class Top final : public Sink {
 public:
  /// `saved` has the names of the recordings that it saved, once this is gone.
  Top(const Invocation& invocation, std::vector<std::string>& saved)
      : options_(invocation.report),
        saved_(saved),
        follower_(invocation.operands.front(), invocation.plan(), {invocation.trust_seccomp}, invocation.report,
                  *this) {
    follower_.attach();
  }

  void run(const SignalQueue& signals) {
    const Screen screen;
    for (std::uint64_t period_end = now() + kSecond / 4; !signals.next();) {
      for (int key = Screen::next_key(); key != kNoKey; key = Screen::next_key()) {
        if (key == 'q') return;
        press(key);
      }
      if (changed_.exchange(false)) draw();
      follower_.work(STDIN_FILENO, period_end);
      if (now() < period_end) continue;
      if (!follower_.sink_is_behind()) follower_.close_period();
      period_end = now() + kSecond;
      changed_ = true;
    }
  }

  void take(const report::Profile& period) override {
    periods_.push_back(report::encode_recording(period));
    if (periods_.size() > kSecondsKept) periods_.pop_front();
    if (paused_) return;
    TopView::Content content(last(kSecondsShown), options_, width_);
    const std::lock_guard held(lock_);
    view_.set_content(std::move(content));
    changed_ = true;
  }
  void finish(const report::Profile& last) override { take(last); }

 private:
  [[nodiscard]] report::Profile last(std::size_t seconds) const {
    report::Merger merger;
    for (std::size_t i = periods_.size() - std::min(periods_.size(), seconds); i < periods_.size(); ++i)
      merger.add(report::decode_recording(periods_[i]));
    return std::move(merger).finish();
  }

  void save() {
    const std::string file = save_quietly(last(kSecondsKept));
    if (!file.empty()) saved_.push_back(file);
    const std::lock_guard held(lock_);
    message_ =
        file.empty() ? "The recording could be saved neither here nor in the temporary directory" : "Saved " + file;
    changed_ = true;
  }

  void press(int key) {
    if (key == 'p' || key == ' ') paused_ = !paused_;
    {
      const std::lock_guard held(lock_);
      message_.clear();
      view_.press(key);
    }
    changed_ = true;
    if (key != 'w') return;
    follower_.close_period();
    follower_.after_sink([this] { save(); });
  }

  void draw() {
    const std::lock_guard held(lock_);
    width_ = Screen::width();
    std::vector<ScreenLine> lines = view_.lines(Screen::width(), std::max<std::size_t>(Screen::height(), 2) - 2);
    lines.insert(lines.begin(),
                 {report::printable(fmt::format("stacktap top{}: {}", paused_ ? " (paused)" : "", follower_.state())),
                  ScreenLine::Style::heading});
    lines.push_back({message_.empty() ? std::string(kKeys) : report::printable(message_), ScreenLine::Style::selected});
    for (ScreenLine& line : lines) line.text = report::clip_end(line.text, Screen::width());
    Screen::show(lines);
  }

  const report::ReportOptions& options_;
  std::vector<std::string>& saved_;
  std::deque<std::string> periods_;  ///< As recordings.
  std::mutex lock_;                  ///< For the next two.
  TopView view_{options_.tree.by_total};
  std::string message_;
  std::atomic<std::size_t> width_ = 0;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> changed_ = true;
  Follower follower_;  ///< Last, since its jobs use the rest.
};

}  // namespace

int top_command(const Invocation& invocation) {
  report::validate(invocation.report);
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    wrong_call("top needs a terminal. For a script, use: stacktap -d 5 -o flat=20 {}", invocation.operands.front());
  }
  const SignalQueue signals = SignalQueue::of_endings();
  std::vector<std::string> saved;
  Top(invocation, saved).run(signals);
  for (const std::string& file : saved) say("saved " + file);
  return 0;
}

}  // namespace stacktap
