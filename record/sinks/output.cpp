#include "record/sinks/output.h"

#include <fmt/chrono.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "record/sinks/output_file.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

namespace fs = std::filesystem;

std::string local_date(std::int64_t date) {
  return fmt::format("{:%Y%m%d-%H%M%S}", fmt::localtime(date / static_cast<std::int64_t>(kSecond)));
}

std::string recording_name(const report::Run& run) {
  std::string program = fs::path(run.command.substr(0, run.command.find(' '))).filename().string().substr(0, 40);
  std::erase_if(program,
                [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '_'; });
  return fmt::format("{}-{}", program.empty() || program[0] == '-' ? "profile" : program, local_date(run.start_time));
}

}  // namespace

std::string expand_file_name(std::string_view pattern, pid_t pid, std::int64_t date, unsigned number) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view field = pattern.substr(i, 2);
    if (field == "%p") {
      name += std::to_string(pid), ++i;
    } else if (field == "%t") {
      name += local_date(date), ++i;
    } else if (field == "%n") {
      name += fmt::format("{:06}", number), ++i;
    } else {
      name += pattern[i], i += field == "%%" ? 1 : 0;
    }
  }
  return name;
}

Fd check_output_file(const std::string& file) {
  try {
    return open_if_stream(file);
  } catch (const std::runtime_error& error) {
    wrong_call("{}. Give another file", error.what());
  }
}

Output::Output(report::ReportOptions options, int stream) : options_(std::move(options)) {
  if (options_.file == "-") options_.file.clear(), stream = STDOUT_FILENO;
  report::validate(options_);
  if (options_.file.empty()) {
    if (isatty(stream) != 0 && report::wants_binary(options_))
      wrong_call("that format is not text. Give -f FILE, or redirect it");
    winsize window{};
    if (ioctl(stream, TIOCGWINSZ, &window) == 0) options_.columns = window.ws_col;
    stream_ = Fd(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    return;
  }

  file_ = fs::absolute(options_.file);
  stream_ = check_output_file(options_.file);
}

void Output::write(report::Profile profile) const {
  const pid_t pid =
      profile.run.processes.empty() ? 0 : std::ranges::min(profile.run.processes, {}, &report::Process::pid).pid;
  const std::string file = fs::path(file_).replace_filename(
      expand_file_name(fs::path(file_).filename().string(), pid, profile.run.start_time, 1));
  std::ostringstream text;
  report::render(std::move(profile), options_, text);
  write_to(file, text.view());
}

void Output::write_to(const std::string& file, std::string_view bytes) const {
  if (!stream_) return replace_file(file, bytes);
  // A reader that has seen enough, such as `head`, is no failure.
  static_cast<void>(signal(SIGPIPE, SIG_IGN));
  if (!stream_.write_all(bytes) && errno != EPIPE) fail_with_errno("cannot write the report");
}

void Output::write_and_keep(const report::Profile& profile) const {
  try {
    write(profile);
  } catch (const std::exception&) {
    save_recording(profile);
    throw;
  }
  if (file_.empty() && !report::wants_recording(options_)) save_recording(profile);
}

std::string save_quietly(const report::Profile& profile) {
  constexpr int kMostNames = 1000;
  const std::string bytes = report::encode_recording(profile);
  const std::string name = recording_name(profile.run);
  std::error_code none;
  for (const fs::path& directory : {fs::path(), fs::temp_directory_path(none)}) {
    try {
      for (int number = 1; number <= kMostNames; ++number) {
        std::string file = directory / (number == 1 ? name + ".stacktap" : fmt::format("{}-{}.stacktap", name, number));
        if (create_file(file, bytes)) return file;
      }
    } catch (const std::runtime_error& error) {
      say_verbosely(error.what());
    }
  }
  return {};
}

void save_recording(const report::Profile& profile) {
  const std::string file = save_quietly(profile);
  say(!file.empty()
          ? "saved " + file
          : "could save the recording neither here nor in the temporary directory. Give -f FILE.stacktap next time");
}

}  // namespace stacktap
