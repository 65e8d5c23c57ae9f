// The source for the processes that a recorder has attached to.
#pragma once

#include <list>

#include "attach/control/attachment.h"
#include "record/recorder/recorder.h"

namespace stacktap {

class Attachments final : public Source {
 public:
  /// Adds the source to `recorder`, and profiles `pids`, with their descendants if the plan says so. Throws if one of
  /// `pids` itself cannot be.
  static Attachments& attach(Recorder& recorder, const std::vector<pid_t>& pids, const InjectOptions& options);

  explicit Attachments(Recorder& recorder);

  /// Waits, for at most two seconds, until the attached threads that are running are all sampled.
  void catch_up_with_threads();

  void update() override;
  void fill(SnapshotBuilder& part) override;
  void forget_period(std::uint64_t time) override;
  void wind_down() override;
  void stop(std::uint64_t time) override;

 private:
  [[nodiscard]] bool has_joined(pid_t pid);
  void attach_tree(pid_t pid, const InjectOptions& options);
  void attach_one(pid_t pid, const InjectOptions& options);
  void attach_children(pid_t parent, const InjectOptions& options);

  Recorder& recorder_;
  OutsideSource& outside_;
  std::list<Attachment> attachments_;
};

}  // namespace stacktap
