#include "tests/corpus/trial.h"

#include <array>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>

#include "tests/corpus/gate.h"
#include "tests/support/product.h"

namespace stacktap::test {
namespace {

using corpus::Gate;
using corpus::Stage;

class GateFile {
 public:
  GateFile(std::string path, Stage first) : path_(std::move(path)) {
    std::ofstream(path_) << static_cast<char>(first) << std::string(sizeof(Gate) - 1, '\0');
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

std::string as_variable(const Arguments& options) {
  const std::map<std::string, std::string> long_names{{"-e", "event"}, {"-i", "interval"}, {"-f", "file"}};
  std::string variable = "STACKTAP=";
  for (std::size_t i = 0; i + 1 < options.size(); i += 2) {
    const std::string name = options[i].starts_with("--") ? options[i].substr(2) : long_names.at(options[i]);
    variable += (i == 0 ? "" : ",") + name + "=" + options[i + 1];
  }
  return variable;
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
std::string missing_from(const std::string& file, const Subject& subject) {
  std::string missing = "no report";
  const auto is_complete = [&] {
    const std::string text = read_file(file);
    if (!text.ends_with("}\n")) return false;
    const JsonReport report(text);
    missing =
        "no " + subject.work + " in " + std::to_string(static_cast<long>(report.samples)) + " samples. " + report.notes;
    for (const auto& [name, function] : report.functions) {
      if (name.find(subject.work) != std::string::npos) return true;
    }
    return !subject.loss.empty() && report.notes.find(subject.loss) != std::string::npos;
  };
  return eventually(is_complete, 10s) ? "" : missing;
}

}  // namespace

std::vector<Subject> cases_of(const std::string& topic) {
  std::istringstream lines(run({target("corpus"), "list"}).out);
  std::vector<Subject> subjects;
  Subject subject{.command = {target("corpus"), ""}};
  for (std::string file; lines >> file >> subject.command[1] >> subject.status >> subject.needs_root >>
                         subject.needs_one_thread >> std::quoted(subject.loss);) {
    if (file == topic + ".cpp") subjects.push_back(subject);
  }
  return subjects;
}

const char* name_of(Way way) {
  constexpr std::array kNames{"unprofiled", "launched", "preloaded", "attached", "attached early", "idle"};
  return kNames.at(static_cast<std::size_t>(way));
}

Verdict try_subject(const Subject& subject, Way way, const Arguments& options) try {
  const Scratch scratch;
  const std::string file = scratch / "profile.json";
  const Arguments all_options = options + Arguments{"-f", file};
  const bool starts_later = way >= Way::attached;
  const Stage waiting = way == Way::attached_before_it_begins ? Stage::hold : Stage::wait;
  const GateFile gate(scratch / "gate", starts_later ? waiting : Stage::go);

  Arguments command = subject.command + Arguments{gate.path()};
  Launch launch;
  if (way == Way::launched) command = Arguments{helper(), "run"} + all_options + Arguments{"--"} + command;
  if (way == Way::preloaded || way == Way::idle_then_started) launch.environment.push_back("LD_PRELOAD=" + agent());
  if (way == Way::preloaded) launch.environment.push_back(as_variable(all_options));
  Process program(command, launch);

  Outcome start;
  if (starts_later && gate.reaches(Stage::ready)) {
    start = stacktap(Arguments{"start"} + all_options + Arguments{program.id()});
    gate.open();
  }
  const std::string harm = harm_in(program.wait(), subject, gate);
  if (way == Way::unprofiled || !harm.empty()) return {harm, {}};
  return {{}, start.status != 0 ? start.err : missing_from(file, subject)};
} catch (const std::runtime_error& error) {
  return {error.what(), {}};
}

}  // namespace stacktap::test
