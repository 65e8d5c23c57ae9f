#include "record/sinks/file_series.h"

#include <filesystem>
#include <sstream>

#include "record/sinks/output.h"
#include "record/sinks/output_file.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {

namespace fs = std::filesystem;

FileSeries::FileSeries(report::ReportOptions options, std::size_t keep) : options_(std::move(options)), keep_(keep) {
  report::validate(options_);
  if (options_.file == "-" || fs::is_other(options_.file) || fs::is_directory(options_.file)) {
    wrong_call("'{}' cannot take a series of files. Give a name like prof-%p-%t.stacktap", options_.file);
  }
  options_.file = fs::absolute(options_.file);
  const std::string directory = fs::path(options_.file).parent_path();
  if (access(directory.c_str(), W_OK | X_OK) != 0) {
    wrong_call("cannot write in {}: {}. Give a file in another directory", directory, error_text(errno));
  }
  static_cast<void>(check_output_file(options_.file));
}

JournalPlace FileSeries::journal_place() const {
  const auto create = [directory = fs::path(options_.file).parent_path()](const report::Run& run,
                                                                          std::string_view start) {
    return create_recording(directory, run, ".partial", start);
  };
  return {create, true};
}

std::string FileSeries::name_for(const report::Run& run) {
  if (run.start_time == latest_start_ && !written_.empty()) return written_.back();
  const fs::path pattern = options_.file;
  const std::string name = expand_file_name(pattern.filename().string(), pid_, run.start_time, ++number_);
  const std::size_t extension = std::min(name.find('.', 1), name.size());
  fs::path path = pattern.parent_path() / name;
  for (unsigned copy = 2; keep_ != 1 && fs::exists(fs::symlink_status(path)); ++copy) {
    path.replace_filename(fmt::format("{}-{}{}", name.substr(0, extension), copy, name.substr(extension)));
  }
  return path;
}

std::string FileSeries::write_file(report::Profile profile) {
  std::string name = name_for(profile.run);
  const std::int64_t start = profile.run.start_time;
  std::ostringstream bytes;
  report::render(std::move(profile), options_, bytes);
  replace_file(name, bytes.view());
  latest_start_ = start;
  if (written_.empty() || written_.back() != name) written_.push_back(name);
  for (; written_.size() > std::max<std::size_t>(keep_, 1); written_.pop_front()) {
    if (keep_ != 0) remove_file(written_.front());
  }
  return name;
}

std::string FileSeries::write(report::Profile profile) {
  if (files_lost_ != 0) {
    profile.run.notes.push_back(fmt::format("{} before this one could not be written ({}).",
                                            files_lost_ == 1 ? "The file" : fmt::format("The {} files", files_lost_),
                                            trouble()));
  }
  std::string name;
  std::string cause;
  try {
    name = write_file(std::move(profile));
    say_verbosely("wrote " + name);
    if (std::exchange(files_lost_, 0) != 0) say("files can be written again");
  } catch (const std::runtime_error& error) {
    cause = error.what();
    if (files_lost_++ == 0) say(fmt::format("{}. Sampling goes on, and earlier files stay", cause));
  }
  const std::lock_guard held(trouble_lock_);
  trouble_ = cause;
  return name;
}

std::string FileSeries::trouble() const {
  const std::lock_guard held(trouble_lock_);
  return trouble_;
}

}  // namespace stacktap
