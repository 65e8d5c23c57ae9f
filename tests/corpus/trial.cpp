#include "tests/corpus/trial.h"

#include <array>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "tests/corpus/gate.h"
#include "tests/support/product.h"

namespace stacktap::test {
namespace {

using corpus::Gate;
using corpus::Stage;

class GateFile {
 public:
  GateFile(std::string path, Stage first, std::uint32_t bursts) : path_(std::move(path)) {
    const Gate gate{first, corpus::kBurstsPerCase - bursts, {}};
    std::ofstream(path_).write(reinterpret_cast<const char*>(&gate), sizeof gate);
    std::filesystem::permissions(path_, std::filesystem::perms::all);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_at(Stage stage) const { return read_file(path_).front() == static_cast<char>(stage); }
  [[nodiscard]] std::string failure() const { return &read_file(path_)[offsetof(Gate, failure)]; }
  void open() const { std::fstream(path_) << static_cast<char>(Stage::go); }

  /// False if the program reports a failure instead, or hangs.
  [[nodiscard]] bool reaches(Stage stage) const {
    return eventually([&] { return is_at(stage) || !failure().empty(); }) && is_at(stage);
  }

 private:
  std::string path_;
};

/// As in STACKTAP.
Arguments options_for(const Trial& trial) {
  const auto microseconds = [](int count) { return std::to_string(count * slowdown()) + "us"; };
  const std::map<std::string, std::string> short_intervals{
      {"cpu", microseconds(100)}, {"wall", microseconds(1000)}, {"alloc", "1"}, {"lock", "1us"}, {"trace", "1ms"}};
  Arguments options{"event=" + trial.event};
  if (!trial.outside.empty()) options.push_back(trial.outside);
  if (!trial.span.empty()) options.push_back("span=" + trial.span);
  if (trial.event == "alloc") options.emplace_back("live");
  if (trial.fast) options.push_back("interval=" + short_intervals.at(trial.event));
  return options;
}

/// What the profile must name; empty if the subject does nothing that the event is certain to sample.
std::string work_under(const std::string& event, const Subject& subject) {
  if (event == "alloc") return subject.allocates ? "corpus_allocate" : "";
  if (event == "lock") return subject.waits ? "corpus_wait" : "";
  return subject.work;
}

std::string harm_in(const Outcome& outcome, const Subject& subject, const GateFile& gate) {
  // `run` shares the program's stderr.
  std::istringstream errors(outcome.err);
  std::string output = outcome.out;
  for (std::string line; std::getline(errors, line);) output += line.starts_with("stacktap: ") ? "" : line + '\n';
  if (outcome.status == subject.status && output.empty() && gate.reaches(Stage::done)) return {};
  return "status " + std::to_string(outcome.status) + ": " + (output.empty() ? gate.failure() : output);
}

/// The file may be written after the program has ended, and again for its children.
std::string missing_from(const std::string& file, const Subject& subject, const Trial& trial) {
  const std::string& event = trial.event;
  const std::string work = work_under(event, subject);
  std::string missing = "no report";
  const auto is_complete = [&] {
    const std::string text = read_file(file);
    if (!text.ends_with("}\n")) return false;
    const JsonReport report(text);
    if (report.event != event) return missing = "a report of " + report.event, false;
    if (!trial.span.empty() && text.find(R"("spans": [)") == std::string::npos) return missing = "no span", false;
    if (work.empty()) return true;
    missing = "no " + work + " in " + std::to_string(static_cast<long>(report.samples)) + " samples. " + report.notes;
    for (const auto& [name, function] : report.functions) {
      if (name.find(work) != std::string::npos) return true;
    }
    return !subject.loss.empty() && report.notes.find(subject.loss) != std::string::npos;
  };
  return eventually(is_complete, 10s) ? "" : missing;
}

}  // namespace

std::map<std::string, std::vector<Subject>> cases_of(const std::string& program) {
  std::istringstream lines(run({target(program), "list"}).out);
  std::map<std::string, std::vector<Subject>> topics;
  Subject subject{.command = {target(program), ""}};
  for (std::string file; lines >> file >> subject.command[1] >> subject.status >> subject.needs_root >>
                         subject.needs_one_thread >> subject.allocates >> subject.waits >> std::quoted(subject.loss);) {
    topics[file.substr(0, file.find('.'))].push_back(subject);
  }
  return topics;
}

const char* name_of(Way way) {
  constexpr std::array kNames{"unprofiled", "launched", "preloaded", "attached", "attached early", "idle"};
  return kNames.at(static_cast<std::size_t>(way));
}

Verdict try_subject(const Subject& subject, const Trial& trial) try {
  const Way way = trial.way;
  const Scratch scratch;
  const std::string file = scratch / "profile.json";
  Arguments all_options{"--file=" + file};
  std::string variable = "STACKTAP=file=" + file;
  for (const std::string& option : options_for(trial)) all_options.push_back("--" + option), variable += "," + option;
  const bool starts_later = way >= Way::attached;
  const Stage waiting = way == Way::attached_before_it_begins ? Stage::hold : Stage::wait;
  // Only timers need CPU time to be certain of a sample.
  const bool is_timed =
      way != Way::unprofiled && (trial.event == "cpu" || trial.event == "wall" || trial.event == "trace");
  const GateFile gate(scratch / "gate", starts_later ? waiting : Stage::go,
                      corpus::kBurstsPerCase / (is_timed ? 1 : 6));

  Arguments command = subject.command + Arguments{gate.path()};
  Launch launch;
  if (way == Way::launched) command = Arguments{helper(), "run"} + all_options + Arguments{"--"} + command;
  if (way == Way::preloaded || way == Way::idle_then_started) launch.environment.push_back("LD_PRELOAD=" + agent());
  if (way == Way::preloaded) launch.environment.push_back(variable);
  // docs/outside.md names this limit, and this way out.
  if (trial.outside == "outside=stops") launch.environment.emplace_back("ASAN_OPTIONS=detect_leaks=0");
  Process program(command, launch);

  Outcome start;
  if (starts_later && gate.reaches(Stage::ready)) {
    start = stacktap(Arguments{"start"} + all_options + Arguments{program.id()});
    gate.open();
  }
  const std::string harm = harm_in(program.wait(), subject, gate);
  if (way == Way::unprofiled || !harm.empty()) return {harm, {}};
  return {{}, start.status != 0 ? start.err : missing_from(file, subject, trial)};
} catch (const std::runtime_error& error) {
  return {error.what(), {}};
}

}  // namespace stacktap::test
