// From file names to one Profile.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "report/analysis/time/time_point.h"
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

/// A file, or standard input.
class Input {
 public:
  explicit Input(const std::string& path)
      : opened_(path == "-" ? nullptr : std::fopen(path.c_str(), "re"), &std::fclose),
        file_(path == "-" ? stdin : opened_.get()) {
    if (file_ == nullptr) throw std::system_error(errno, std::generic_category());
  }

  /// Empty unless it is a regular file that is at its start.
  [[nodiscard]] std::optional<std::uint64_t> size() const {
    struct stat status {};
    if (fstat(fd(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 || std::ftell(file_) != 0)
      return std::nullopt;
    return status.st_size;
  }

  [[nodiscard]] ReadAt at_offsets() const {
    return [fd = fd()](std::uint64_t offset, std::span<char> space) {
      std::size_t size = 0;
      while (size < space.size()) {
        const ssize_t count = pread(fd, space.data() + size, space.size() - size, static_cast<off_t>(offset + size));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
        size += std::max<ssize_t>(count, 0);
      }
      return size;
    };
  }

  [[nodiscard]] ByteSource in_turn() const {
    return [file = file_](std::span<char> space) {
      const std::size_t size = std::fread(space.data(), 1, space.size(), file);
      if (std::ferror(file) != 0) throw std::system_error(errno, std::generic_category());
      return size;
    };
  }

  [[nodiscard]] int fd() const { return fileno(file_); }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened_;
  std::FILE* file_;
};

/// Where a recording lies in time, and the size that its file had then.
struct Extent {
  std::int64_t start_time = 0;
  std::uint64_t duration = 0;
  std::uint64_t size = 0;
};

/// Chooses what to read of a recording.
using Planner = std::function<ReadPlan(const RecordingFile&)>;

bool has_range(const TimeOptions& options) { return !options.from.empty() || !options.to.empty(); }

/// A range that is wrong is refused later, with the span of the run, and needs nothing.
ReadPlan::Window window_of(const TimeOptions& options, std::int64_t start_time, std::uint64_t duration) {
  const Run run{.start_time = start_time, .duration = duration};
  try {
    return {options.from.empty() ? 0 : TimePoint("from", options.from).in(run),
            options.to.empty() ? static_cast<std::int64_t>(duration) : TimePoint("to", options.to).in(run)};
  } catch (const std::invalid_argument&) {
    return {};
  }
}

/// A plan for all of a run keeps what has no times, such as the heap's history.
ReadPlan plan_for(ReadPlan::Window window, std::uint64_t duration) {
  if (window.from <= 0 && std::cmp_greater_equal(window.to, duration)) return {};
  return {window};
}

bool is_chunked(const ReadAt& read, std::uint64_t size) {
  std::string start(std::min<std::uint64_t>(size, kLabelSearchSize), '\0');
  start.resize(read(0, start));
  return has_label(start);
}

Profile read_at_offsets(const ReadAt& read, std::uint64_t size, const Planner& plan, const Warn& warn) {
  if (is_chunked(read, size)) {
    const RecordingFile file(read, size);
    return file.read(plan(file), size, warn);
  }
  std::uint64_t offset = 0;
  const auto in_turn = [&](std::span<char> space) {
    const std::size_t count = read(offset, space.first(std::min<std::uint64_t>(space.size(), size - offset)));
    offset += count;
    return count;
  };
  return read_any_format(in_turn, warn);
}

/// A recording is held as it is, packed; anything else streams.
Profile read_in_turn(const ByteSource& source, const Planner& plan, const Warn& warn) {
  std::string bytes;
  const auto read_more = [&] {
    const std::size_t known = bytes.size();
    bytes.resize(known + kLabelSearchSize);
    bytes.resize(known + source(std::span(bytes).subspan(known)));
    return bytes.size() > known;
  };
  read_more();
  if (has_label(bytes)) {
    while (read_more()) {
    }
    return read_at_offsets(read_from(bytes), bytes.size(), plan, warn);
  }
  const auto chained = [&source, start = source_of(bytes)](std::span<char> space) {
    const std::size_t size = start(space);
    return size == space.size() ? size : size + source(space.subspan(size));
  };
  return read_any_format(chained, warn);
}

/// It reads no more than `most` bytes of a file that grows.
Profile read_profile(const std::string& path, std::uint64_t most, const Planner& plan, const SourceOptions& sources,
                     const Warn& warn) {
  const Input input(path);
  const Warn named = [&](const std::string& warning) {
    if (warn) warn(title_of(path) + ": " + warning);
  };
  const auto size = input.size();
  Profile profile = size ? read_at_offsets(input.at_offsets(), std::min(*size, most), plan, named)
                         : read_in_turn(input.in_turn(), plan, named);
  // Whoever owns the file could have put any user in it.
  if (const Credentials owner = owner_of(input.fd()); owner.user != 0 && owner.user != geteuid())
    profile.run.target_user = weaker_of(owner, profile.run.target_user);
  if (profile.has_file_offsets) read_traced_binaries(profile, sources.debug_directories);
  return profile;
}

/// Empty unless all are dated recordings in chunks, which tell that without being read.
std::vector<Extent> extents_of(const std::vector<std::string>& files) {
  std::vector<Extent> extents;
  for (const std::string& path : files) {
    try {
      if (path == "-" || !fs::is_regular_file(path)) return {};
      const Input input(path);
      const auto size = input.size();
      if (!size || !is_chunked(input.at_offsets(), *size)) return {};
      const RecordingFile file(input.at_offsets(), *size);
      if (file.start_time() == 0) return {};
      extents.push_back({file.start_time(), file.duration(), *size});
    } catch (const std::runtime_error&) {
      return {};  // Reading it will say what is wrong.
    }
  }
  return extents;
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
  return has_range(options.time) || options.time.times || !options.filter.span.empty() ||
         !options.filter.slower_than.empty() ||
         std::ranges::any_of(choose_outputs(options), [](const ChosenOutput& chosen) {
           const std::string_view name = chosen.output->name;
           return name == "samples" || name == "spans" || name == "activity" || name == "csv" || name == "firefox" ||
                  name == "recording";
         });
}

Planner planner_for(const ReportOptions& options) {
  // Together about 100 MB. The load chart and the spikes have at most 2,048 steps.
  constexpr ReadPlan kThinned{.most_timed_samples = 2'000'000, .most_usages = 200'000};
  return [&options, whole = needs_times(options) ? ReadPlan() : kThinned](const RecordingFile& file) {
    if (!has_range(options.time)) return whole;
    return plan_for(window_of(options.time, file.start_time(), file.duration()), file.duration());
  };
}

/// By file. The range is one of the merged run, which spans from the earliest start to the latest end.
std::vector<Planner> planners_for(const std::vector<Extent>& extents, const TimeOptions& options) {
  const auto end_of = [](const Extent& extent) { return extent.start_time + extent.duration; };
  const std::int64_t start = std::ranges::min(extents, {}, &Extent::start_time).start_time;
  const std::uint64_t duration = end_of(std::ranges::max(extents, {}, end_of)) - start;
  const ReadPlan plan = plan_for(window_of(options, start, duration), duration);
  std::vector<Planner> planners;
  planners.reserve(extents.size());
  for (const Extent& extent : extents) {
    planners.emplace_back([=](const RecordingFile& file) {
      if (file.start_time() != extent.start_time || file.duration() != extent.duration)
        throw std::runtime_error("it changed while it was read: try again");
      if (!plan.window) return plan;
      const std::int64_t shift = extent.start_time - start;
      return ReadPlan{
          {{std::max<std::int64_t>(plan.window->from, 0) - shift, std::max<std::int64_t>(plan.window->to, 0) - shift}}};
    });
  }
  return planners;
}

}  // namespace

Profile read_profiles(std::span<const std::string> paths, const ReportOptions& options, const Warn& warn) {
  const auto files = files_named_by(paths);
  MergeLimits limits = needs_times(options) ? MergeLimits() : MergeLimits::tight();
  const bool is_range_of_several = files.size() > 1 && has_range(options.time);
  const auto extents = is_range_of_several ? extents_of(files) : std::vector<Extent>();
  std::vector<Planner> planners(files.size(), planner_for(options));
  if (!extents.empty()) {
    planners = planners_for(extents, options.time);
    limits.calls = kAllCalls;
  } else if (is_range_of_several) {
    std::ranges::fill(planners, [](const RecordingFile& /*file*/) { return ReadPlan(); });
  }
  Merger merger(limits);
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      Profile profile = read_profile(files[index], extents.empty() ? UINT64_MAX : extents[index].size, planners[index],
                                     options.sources, warn);
      if (files.size() == 1) return profile;
      merger.add(profile);
    } catch (const std::runtime_error& error) {
      cannot_read(files[index], error.what());
    }
  }
  return std::move(merger).finish();
}

Profile read_recording(const ReadAt& read, std::uint64_t size, const ReportOptions& options, const Warn& warn) {
  return read_at_offsets(
      read, size, planner_for(options), warn ? warn : [](const std::string& /*warning*/) {});
}

Profile decode_recording(std::string_view bytes) {
  return read_at_offsets(
      read_from(bytes), bytes.size(), [](const RecordingFile& /*file*/) { return ReadPlan(); },
      [](const std::string& /*warning*/) {});
}

}  // namespace stacktap::report
