// Takes over from an agent that has started a program which it cannot enter, or that has had to give up its process.
#pragma once

#include "record/sources/outside/outside_source.h"

namespace stacktap {

class Handovers final : public Source {
 public:
  Handovers(Targets& targets, OutsideSource& outside) : targets_(targets), outside_(outside) {}

  /// False for a notice that names no process to take. If taking it fails, the notice is shown after all.
  bool take(const store::LogRecord& notice);

  void update() override;
  std::uint64_t sample() override;

 private:
  struct Pending {
    store::LogRecord notice;
    std::string_view cause;
    bool awaits_exec;
    pid_t pid;
    std::uint64_t since;
  };
  /// False if it is too early.
  [[nodiscard]] bool try_to_follow(const Pending& pending);

  Targets& targets_;
  OutsideSource& outside_;
  std::vector<Pending> pending_;
};

}  // namespace stacktap
