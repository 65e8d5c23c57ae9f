// From file names to one Profile.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "report/files/untrusted_file.h"
#include "report/imports/readers.h"
#include "report/model/merger.h"
#include "report/outputs.h"
#include "report/report.h"
#include "report/symbols/traced_code.h"

namespace stacktap::report {
namespace {

namespace fs = std::filesystem;

std::string title_of(const std::string& path) { return path == "-" ? "standard input" : path; }

[[noreturn]] void cannot_read(const std::string& path, const std::string& cause) {
  throw std::runtime_error("cannot read " + title_of(path) + ": " + cause);
}

Profile read_profile(const std::string& path, const SourceOptions& sources, const Warn& warn) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "re"),
                                                               &std::fclose);
  std::FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) throw std::system_error(errno, std::generic_category());
  const auto source = [&](std::span<char> space) {
    const std::size_t size = std::fread(space.data(), 1, space.size(), file);
    if (std::ferror(file) != 0) throw std::system_error(errno, std::generic_category());
    return size;
  };
  Profile profile = read_any_format(source, [&](const std::string& warning) {
    if (warn) warn(title_of(path) + ": " + warning);
  });
  // Whoever owns the file could have put any user in it.
  if (const Credentials owner = owner_of(fileno(file)); owner.user != 0 && owner.user != geteuid())
    profile.run.target_user = weaker_of(owner, profile.run.target_user);
  if (profile.has_file_offsets) read_traced_binaries(profile, sources.debug_directories);
  return profile;
}

std::vector<std::string> recordings_in(const std::string& directory) {
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (entry.path().extension() == ".stacktap") files.push_back(entry.path());
  }
  if (error) cannot_read(directory, error.message());
  if (files.empty()) cannot_read(directory, "it is a directory without a .stacktap file: name the files");
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> files_named_by(std::span<const std::string> paths) {
  if (std::ranges::count(paths, "-") > 1)
    throw std::invalid_argument("standard input can be read only once: give - once");
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code left_to_the_read;
    const auto more = path != "-" && fs::is_directory(path, left_to_the_read) ? recordings_in(path) : std::vector{path};
    files.insert(files.end(), more.begin(), more.end());
  }
  return files;
}

bool needs_times(const ReportOptions& options) {
  return !options.time.from.empty() || !options.time.to.empty() || options.time.times || !options.filter.span.empty() ||
         !options.filter.slower_than.empty() ||
         std::ranges::any_of(choose_outputs(options), [](const ChosenOutput& chosen) {
           const std::string_view name = chosen.output->name;
           return name == "samples" || name == "spans" || name == "activity" || name == "csv" || name == "firefox" ||
                  name == "recording";
         });
}

}  // namespace

Profile read_profiles(std::span<const std::string> paths, const ReportOptions& options, const Warn& warn) {
  const auto files = files_named_by(paths);
  Merger merger(needs_times(options) ? MergeLimits() : MergeLimits::tight());
  for (const std::string& file : files) {
    try {
      if (files.size() == 1) return read_profile(file, options.sources, warn);
      merger.add(read_profile(file, options.sources, warn));
    } catch (const std::runtime_error& error) {
      cannot_read(file, error.what());
    }
  }
  return std::move(merger).finish();
}

Profile decode_recording(std::string_view bytes) {
  return read_any_format(source_of(bytes), [](const std::string& /*warning*/) {});
}

}  // namespace stacktap::report
