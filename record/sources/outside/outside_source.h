// What the ways to sample a process without the agent have in common.
#pragma once

#include "record/sources/source.h"

namespace stacktap {

class OutsideSource : public Source {
 public:
  /// From when a process's CPU time belongs to the profile.
  enum class Since : std::uint8_t { now, birth };

  /// `how` is a few words for the report.
  OutsideSource(Targets& targets, std::string_view how) : targets_(targets), how_(how) {}

  /// Samples `pid` and, if the plan says so, the children that it starts from now on. Throws with the cause and the
  /// way out.
  virtual void follow(pid_t pid, Since since) = 0;
  [[nodiscard]] virtual bool is_following(pid_t pid) const = 0;
  /// For a child of this process that waits to call `exec`. `follow` comes once it has.
  virtual void prepare(pid_t /*pid*/) {}
  /// Called in that child.
  virtual void permit_in_child() const {}

  /// `follow` for a process where the agent cannot go. The report gives `program` and `cause`, and says which events
  /// are missing.
  void stand_in(pid_t pid, Since since, std::string_view program, std::string_view cause);

  [[nodiscard]] const Plan& plan() const { return targets_.plan(); }

  void fill(SnapshotBuilder& part) override;

 protected:
  struct Thread {
    pid_t tid = 0;
    std::string name;
    store::Id record = store::kNoId;
    std::uint32_t record_part = 0;
  };
  struct Sample {
    Event event = Event::cpu;
    store::InternedStack stack{};
    std::uint64_t tag = 0;
    std::uint64_t weight = 0;
    std::uint64_t time = 0;
    std::uint32_t cpu = store::kNoCpu;
  };

  /// The store's id for a living process, which it gets now unless it has one.
  [[nodiscard]] store::Id join(pid_t pid, Since since);
  void rename(Thread& thread, std::string name) const;
  void charge(store::Id process, Thread& thread, Sample sample) const;
  [[nodiscard]] store::InternedStack stack_of(store::MarkerLocation marker) const;

  Targets& targets() const { return targets_; }

 private:
  Targets& targets_;
  std::string_view how_;
  bool is_used_ = false;
};

}  // namespace stacktap
