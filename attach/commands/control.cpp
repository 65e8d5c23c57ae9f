// The commands that talk to a profile that is running. None of them loads the agent.
#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "attach/commands/commands.h"
#include "attach/control/agent.h"
#include "record/recorder/recorder.h"
#include "record/sinks/output.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

using Json = nlohmann::ordered_json;
using protocol::Command;
using protocol::Listener;

std::optional<Json> recorder_status(pid_t pid) {
  const auto answer = ask(Listener::recorder, pid, Command::status);
  return answer ? std::optional(Json::parse(answer->attached.read_all())) : std::nullopt;
}

/// What a recorder has answered with. It may be too long to read whole.
class FetchedRecording {
 public:
  FetchedRecording(pid_t pid, Command command) : answer_(fetch(pid, command)) {}

  [[nodiscard]] report::Profile read(const report::ReportOptions& options) const {
    const Fd& file = answer_.attached;
    const auto size = static_cast<std::uint64_t>(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
    report::Profile profile = report::read_recording(std::bind_front(&Fd::read_at, &file), size, options);
    // Another user's recorder can say what it likes.
    if (!protocol::is_own_user_or_root(answer_.peer))
      profile.run.target_user = report::Credentials{answer_.peer.uid, answer_.peer.gid};
    return profile;
  }

  /// The note that says that the file named at the start could not be written, if there is one.
  [[nodiscard]] std::optional<std::string> missing_file() const {
    const std::vector<std::string> notes = read({.time = {.from = "-1ms"}}).run.notes;
    const auto note =
        std::ranges::find_if(notes, [](const std::string& text) { return text.starts_with(kFileNotWritten); });
    return note != notes.end() ? std::optional(*note) : std::nullopt;
  }

  void write_and_keep(const Output& output) const {
    Journal none;
    output.write_and_keep({none, read({.output = "recording"})});
  }

 private:
  static Answer fetch(pid_t pid, Command command) {
    if (auto answer = ask(Listener::recorder, pid, command)) return std::move(*answer);
    ask_agent(pid, Command::hello);  // Another user hears of that instead.
    fail("process {} is not being profiled. Start with: stacktap start {}", describe_process(pid), pid);
  }

  Answer answer_;
};

void stop_and_report(pid_t pid, const Invocation& invocation) {
  const Output output(invocation.report, STDOUT_FILENO);
  const std::string file = recorder_status(pid).value_or(Json::object()).value("file", "");
  const FetchedRecording recording(pid, Command::stop);
  const bool written = !file.empty() && !recording.missing_file();
  if (written)
    say(fmt::format("wrote {}{}", file, file.find('%') == std::string::npos ? "" : ", with each % filled in"));
  if (!written || !invocation.report.file.empty() || !invocation.report.output.empty())
    recording.write_and_keep(output);
}

}  // namespace

int status_command(const Invocation& invocation) {
  const pid_t pid = find_target(invocation.operands.front());
  Json status = recorder_status(pid).value_or(Json());
  if (status.is_null()) {
    const auto agent = ask_agent(pid, Command::hello);
    status["state"] = !agent ? "absent" : agent->reply.sampling ? "elsewhere" : "idle";
  }
  status["pid"] = pid;
  if (invocation.report.output == "json") return std::cout << status.dump() << '\n', 0;

  const std::string state = status.at("state");
  std::string text = "not being profiled; no agent is listening in it";
  if (state == "idle") text = "idle: the agent is loaded, and not sampling";
  if (state == "elsewhere") text = "being profiled by a recorder in another network namespace";
  if (state == "running" || state == "paused") {
    text = fmt::format(
        "{}: {} for {:.1f} s, {}, {}; recorder {}", state,
        fmt::join(status.at("events").get<std::vector<std::string>>(), ", "), status.at("seconds").get<double>(),
        report::format_count(status.at("samples").get<std::uint64_t>(), "sample"),
        report::format_count(status.at("processes").get<std::uint64_t>(), "process"), status.at("recorder").get<int>());
    if (const std::string trouble = status.at("trouble"); !trouble.empty()) text += "; " + trouble;
  }
  std::cout << printable_lines(fmt::format("Process {} is {}\n", describe_process(pid), text));
  return 0;
}

int dump_command(const Invocation& invocation) {
  const Output output(invocation.report, STDOUT_FILENO);
  output.write(FetchedRecording(find_target(invocation.operands.front()), Command::dump).read(output.options()));
  return 0;
}

int stop_command(const Invocation& invocation) {
  report::validate(invocation.report);
  stop_and_report(find_target(invocation.operands.front()), invocation);
  return 0;
}

int c_api_command(std::string_view action, const std::string& pid, const std::string& file, std::string_view options) {
  sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  Invocation invocation = parse_settings(options);
  invocation.operands = {pid};
  if (!file.empty()) invocation.report.file = file;
  if (action == "start" && invocation.plan().outside != Outside::where_needed)
    wrong_call("outside and kernel sample without the agent, which the C API needs. Use `stacktap start --outside`");
  if (action == "start") return start_command(invocation);
  if (action == "dump") return dump_command(invocation);

  const auto output = file.empty() ? std::nullopt : std::optional<Output>(std::in_place, invocation.report, -1);
  const FetchedRecording recording(find_target(pid), Command::stop);
  if (output) recording.write_and_keep(*output);
  if (const auto note = recording.missing_file()) fail("{}", *note);
  return 0;
}

int detach_command(const Invocation& invocation) {
  const pid_t pid = find_target(invocation.operands.front());
  if (recorder_status(pid)) stop_and_report(pid, invocation);
  const int detached = detach_tree(pid);
  say(detached == 0 ? fmt::format("nothing to detach from process {}", describe_process(pid))
                    : fmt::format("detached from {} process{}", detached, detached == 1 ? "" : "es"));
  return 0;
}

}  // namespace stacktap
