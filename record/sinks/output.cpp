#include "record/sinks/output.h"

#include <fmt/chrono.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "record/sinks/file_series.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

namespace fs = std::filesystem;

std::string recording_name(const report::Run& run) {
  std::string program = fs::path(run.command.substr(0, run.command.find(' '))).filename().string().substr(0, 40);
  std::erase_if(program,
                [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '_'; });
  const auto start = static_cast<std::time_t>(run.start_time / static_cast<std::int64_t>(kSecond));
  return fmt::format("{}-{:%Y%m%d-%H%M%S}", program.empty() || program[0] == '-' ? "profile" : program,
                     fmt::localtime(start));
}

}  // namespace

void replace_file(const std::string& file, std::string_view bytes) {
  const std::string temporary = fs::path(file).parent_path() / fmt::format(".stacktap-{}.tmp", getpid());
  struct stat old {};
  errno = 0;
  const bool exists = lstat(file.c_str(), &old) == 0;
  const Fd beside = exists && !S_ISREG(old.st_mode) ? Fd() : Fd::open(temporary, O_WRONLY | O_CREAT | O_EXCL);
  const bool has_no_room = !beside && (errno == ENOSPC || errno == EDQUOT);
  if (has_no_room) fail_with_errno("cannot write {}", file);
  if (beside) {
    if (exists) fchmod(beside.get(), old.st_mode);
    const bool written = beside.write_all(bytes);
    if (written && rename(temporary.c_str(), file.c_str()) == 0) return;
    const int error = errno;
    unlink(temporary.c_str());
    errno = error;
    if (!written) fail_with_errno("cannot write {}", file);
  }
  const Fd direct = Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC);
  if (!direct || !direct.write_all(bytes)) fail_with_errno("cannot write {}", file);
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
  struct stat file {};
  const bool existed = lstat(file_.c_str(), &file) == 0;
  // A name like /dev/stdout means the stream as it is now, whatever kind of file that is.
  const bool names_stream =
      file_.starts_with("/dev/fd/") || file_.starts_with("/dev/std") || file_.starts_with("/proc/");
  Fd opened = Fd::open(file_, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY);
  if (!opened) wrong_call("cannot write {}: {}. Give another file", options_.file, error_text(errno));
  if (!existed) unlink(file_.c_str());
  if (names_stream || (fstat(opened.get(), &file) == 0 && !S_ISREG(file.st_mode))) stream_ = std::move(opened);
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
    for (int number = 1; number <= kMostNames; ++number) {
      std::string file = directory / (number == 1 ? name + ".stacktap" : fmt::format("{}-{}.stacktap", name, number));
      const Fd created = Fd::open(file, O_WRONLY | O_CREAT | O_EXCL);
      if (!created && errno == EEXIST) continue;
      if (created && created.write_all(bytes)) return file;
      if (created) unlink(file.c_str());
      break;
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
