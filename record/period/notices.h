// Puts what the agents counted and logged into words.
#pragma once

#include <string>
#include <vector>

#include "core/protocol/program_file.h"
#include "record/processes/tracked_processes.h"
#include "report/model/run.h"

namespace stacktap {

class Notices {
 public:
  void add(const store::LogRecord& record, const TrackedProcesses& processes);
  void add(std::string sentence);

  /// Each once, in the order that they first came.
  [[nodiscard]] const std::vector<std::string>& sentences() const { return sentences_; }

 private:
  std::vector<std::string> sentences_;
};

[[nodiscard]] std::string unprofiled_program(std::string_view program, ProgramKind kind);

[[nodiscard]] std::vector<report::Loss> losses_of(const store::Store& store, Event event);

}  // namespace stacktap
