#include "record/sinks/file_series.h"

#include <fmt/chrono.h>

#include <filesystem>
#include <sstream>

#include "record/sinks/output.h"
#include "record/system/clock.h"
#include "record/system/errors.h"

namespace stacktap {

namespace fs = std::filesystem;

std::string expand_file_name(std::string_view pattern, pid_t pid, std::int64_t date, unsigned number) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view field = pattern.substr(i, 2);
    const auto seconds = static_cast<std::time_t>(date / static_cast<std::int64_t>(kSecond));
    if (field == "%p") {
      name += std::to_string(pid), ++i;
    } else if (field == "%t") {
      name += fmt::format("{:%Y%m%d-%H%M%S}", fmt::localtime(seconds)), ++i;
    } else if (field == "%n") {
      name += fmt::format("{:06}", number), ++i;
    } else {
      name += pattern[i], i += field == "%%" ? 1 : 0;
    }
  }
  return name;
}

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
}

std::string FileSeries::name_for(const report::Run& run, pid_t pid) {
  if (run.start_time == latest_start_ && !written_.empty()) return written_.back();
  const fs::path pattern = options_.file;
  const std::string name = expand_file_name(pattern.filename().string(), pid, run.start_time, ++number_);
  const std::size_t extension = std::min(name.find('.', 1), name.size());
  fs::path path = pattern.parent_path() / name;
  for (unsigned copy = 2; keep_ != 1 && fs::exists(path); ++copy) {
    path.replace_filename(fmt::format("{}-{}{}", name.substr(0, extension), copy, name.substr(extension)));
  }
  return path;
}

std::string FileSeries::write(report::Profile profile, pid_t pid) {
  std::string name = name_for(profile.run, pid);
  const std::int64_t start = profile.run.start_time;
  std::ostringstream bytes;
  report::render(std::move(profile), options_, bytes);
  replace_file(name, bytes.view());
  latest_start_ = start;
  if (written_.empty() || written_.back() != name) written_.push_back(name);
  for (; written_.size() > std::max<std::size_t>(keep_, 1); written_.pop_front()) {
    if (keep_ != 0) unlink(written_.front().c_str());
  }
  return name;
}

}  // namespace stacktap
