#include "record/waits/descriptors.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "record/system/procfs.h"

namespace stacktap {

std::string Descriptor::link() const { return proc::read_link(proc::path(process, fmt::format("fd/{}", number))); }

std::string Descriptor::info() const { return proc::read(process, fmt::format("fdinfo/{}", number)); }

struct statx Descriptor::status() const {
  struct statx file {};
  statx(AT_FDCWD, proc::path(process, fmt::format("fd/{}", number)).c_str(), AT_STATX_DONT_SYNC,
        STATX_TYPE | STATX_INO | STATX_SIZE, &file);
  return file;
}

std::uint64_t info_number(std::string_view info, std::string_view key, int base) {
  return proc::Status::parse(fmt::format("\n{}", info)).number(key, base);
}

std::string Descriptors::describe(Descriptor descriptor) {
  constexpr std::string_view kNoFile = "anon_inode:";
  std::string link = descriptor.link();
  if (link.empty()) return fmt::format("descriptor {}", descriptor.number);
  if (link.starts_with("socket:")) {
    if (std::string name = sockets_.describe(descriptor.process, descriptor.status().stx_ino); !name.empty())
      return name;
  }
  if (!link.starts_with(kNoFile)) return link;
  link.erase(0, kNoFile.size());
  std::erase_if(link, [](char letter) { return letter == '[' || letter == ']'; });
  return fmt::format("{} {}", link, descriptor.number);
}

std::vector<Descriptor> Descriptors::linked_to(const std::string& link) {
  if (!by_link_) {
    by_link_.emplace();
    for (const pid_t pid : searches_all() ? proc::all_processes() : processes_) {
      std::error_code error;
      for (std::filesystem::directory_iterator entry(proc::path(pid, "fd"), error);
           pid != getpid() && !error && entry != end(entry); entry.increment(error)) {
        (*by_link_)[proc::read_link(entry->path())].push_back({pid, std::stoi(entry->path().filename())});
      }
    }
    by_link_->erase("");
  }
  std::vector<Descriptor> found = (*by_link_)[link];
  std::erase_if(found, [&](Descriptor descriptor) { return descriptor.link() != link; });
  return found;
}

std::vector<pid_t> Descriptors::other_ends(Descriptor descriptor, bool writers) {
  const struct statx file = descriptor.status();
  std::vector<Descriptor> ends;
  if (S_ISFIFO(file.stx_mode)) {
    ends = namesakes(descriptor);
    std::erase_if(ends, [&](Descriptor end) {
      return (info_number(end.info(), "flags", 8) & O_ACCMODE) == (writers ? O_RDONLY : O_WRONLY) ||
             end.status().stx_ino != file.stx_ino;
    });
  } else if (const std::uint64_t peer = S_ISSOCK(file.stx_mode) ? sockets_.peer(descriptor.process, file.stx_ino) : 0) {
    ends = linked_to(fmt::format("socket:[{}]", peer));
  }
  std::vector<pid_t> processes;
  for (const Descriptor end : ends) {
    if (std::ranges::count(processes, end.process) == 0) processes.push_back(end.process);
  }
  return processes;
}

}  // namespace stacktap
