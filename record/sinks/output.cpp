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

NamedFile save_anywhere(const report::Run& run, std::string_view bytes) {
  try {
    return create_recording("", run, ".stacktap", bytes);
  } catch (const std::runtime_error& error) {
    say_verbosely(error.what());
  }
  std::error_code none;
  return create_recording(fs::temp_directory_path(none), run, ".stacktap", bytes);
}

std::string try_to_save(const report::Run& run, std::string_view bytes) {
  try {
    return save_anywhere(run, bytes).name;
  } catch (const std::runtime_error& error) {
    say_verbosely(error.what());
    return {};
  }
}

void save_copy(const Period& period) {
  const std::string file = try_to_save(period.last_run(), period.bytes());
  say(!file.empty()
          ? "saved " + file
          : "could save the recording neither here nor in the temporary directory. Give -f FILE.stacktap next time");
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

std::string Output::file_for(const report::Run& run) const {
  const pid_t pid = run.processes.empty() ? 0 : std::ranges::min(run.processes, {}, &report::Process::pid).pid;
  return fs::path(file_).replace_filename(
      expand_file_name(fs::path(file_).filename().string(), pid, run.start_time, 1));
}

void Output::write(report::Profile profile) const {
  const std::string file = file_for(profile.run);
  write_to(file, rendered(std::move(profile)));
}

std::string Output::rendered(report::Profile profile) const {
  std::ostringstream text;
  report::render(std::move(profile), options_, text);
  return std::move(text).str();
}

void Output::write_to(const std::string& file, std::string_view bytes) const {
  if (!stream_) return void(replace_file(file, bytes));
  // A reader that has seen enough, such as `head`, is no failure.
  static_cast<void>(signal(SIGPIPE, SIG_IGN));
  if (!stream_.write_all(bytes) && errno != EPIPE) fail_with_errno("cannot write the report");
}

bool Output::is_whole_recording() const {
  return report::wants_recording(options_) && options_.time.from.empty() && options_.time.to.empty();
}

JournalPlace Output::journal_place() const {
  if (file_.empty() && stream_ && !report::wants_recording(options_)) return {save_anywhere};
  if (file_.empty() || stream_ || !is_whole_recording()) return {};
  return {[this](const report::Run& run, std::string_view start) {
    const std::string name = file_for(run);
    return NamedFile{name, replace_file(name, start)};
  }};
}

void Output::write_and_keep(const Period& period) const {
  const bool is_own_file = !file_.empty() && !period.own_file().empty();
  // Names from other debug files are put in when a profile is rendered.
  const bool stays_in_parts = is_whole_recording() && period.is_long() && options_.sources.debug_directories.empty();
  try {
    if (is_own_file && stays_in_parts) return period.finish_own_file({});
    if (is_own_file) return period.finish_own_file([&] { return rendered(period.profile()); });
    if (stays_in_parts) {
      write_to(file_for(period.last_run()), period.bytes());
    } else {
      write(period.profile(options_));
    }
    if (!file_.empty() && is_whole_recording()) period.leave_own_file();
  } catch (const std::exception&) {
    is_own_file ? save_copy(period) : save_recording(period);
    throw;
  }
  if (file_.empty() && !report::wants_recording(options_)) save_recording(period);
}

NamedFile create_recording(const std::string& directory, const report::Run& run, std::string_view extension,
                           std::string_view bytes) {
  constexpr int kMostNames = 1000;
  const std::string stem = fs::path(directory) / recording_name(run);
  for (int number = 1; number <= kMostNames; ++number) {
    std::string name = fmt::format("{}{}{}", stem, number == 1 ? "" : fmt::format("-{}", number), extension);
    if (Fd file = create_file(name, bytes)) return {std::move(name), std::move(file)};
  }
  fail("cannot write {}{}: that name and {} like it are taken", stem, extension, kMostNames);
}

std::string save_quietly(const report::Profile& profile) {
  return try_to_save(profile.run, report::encode_recording(profile));
}

void save_recording(const Period& period) {
  if (period.own_file().empty()) return save_copy(period);
  try {
    period.is_long() ? period.finish_own_file({}) : period.finish_own_file([&] { return period.bytes(); });
    return say("saved " + period.own_file());
  } catch (const std::runtime_error& error) {
    say(error.what());
  }
  save_copy(period);
}

}  // namespace stacktap
