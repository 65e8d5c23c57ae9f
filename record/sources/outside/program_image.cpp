#include "record/sources/outside/program_image.h"

#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "record/processes/memory_image.h"
#include "report/files/untrusted_file.h"

namespace stacktap {
namespace {

/// Every 64-bit process has the same.
Fd open_vdso() {
  static const Fd copy = copy_module_image(getpid(), proc::mappings_of(getpid()), getauxval(AT_SYSINFO_EHDR));
  return Fd(fcntl(copy.get(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace

Fd open_mapped_file(pid_t pid, const proc::Mapping& mapping, const TrackedProcesses& processes, const Fd& root) {
  if (mapping.path == "[vdso]") return open_vdso();
  Fd file;
  const auto fits = [&](int candidate) {
    struct stat status {};
    return fstat((file = Fd(candidate)).get(), &status) == 0 && status.st_ino == mapping.inode;
  };
  if (fits(report::open_as(processes.user(), mapping.path, fmt::format("/proc/self/fd/{}", root.get())))) return file;
  const pid_t tid = proc::living_thread(pid);
  if (fits(report::open_as({}, proc::path(tid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end)))) ||
      fits(report::open_as({}, proc::path(tid, "exe"))) ||
      fits(report::open_as(processes.user_outside(), mapping.path))) {
    return file;
  }
  const auto present = proc::mappings_of(tid);
  const proc::Mapping* same = proc::mapping_at(present, mapping.start);
  return same != nullptr && same->inode == mapping.inode ? copy_module_image(tid, present, mapping.start) : Fd();
}

ProgramImage::ProgramImage(pid_t pid, const TrackedProcesses& processes)
    : ProgramImage(pid, processes,
                   std::make_shared<Fd>(Fd::open(proc::path(proc::living_thread(pid), "root"), O_PATH))) {}

ProgramImage ProgramImage::copy_for(pid_t child) {
  ProgramImage copy(child, *processes_, root_);
  copy.mappings_ = mappings_;
  static_cast<void>(reader());
  copy.reader_ = reader_;
  return copy;
}

ProgramImage ProgramImage::successor() const { return {pid_, *processes_, root_}; }

void ProgramImage::add(const proc::Mapping& mapping) {
  proc::overlay(mappings_, mapping);
  if (reader_.use_count() > 1) reader_.reset();
  if (reader_) reader_->process.add_mapping(mapping);
}

void ProgramImage::read_mappings() {
  for (const proc::Mapping& mapping : proc::mappings_of(proc::living_thread(pid_))) {
    // The page of the old system calls is in every process, also in one that `exec` has just emptied.
    if (!mapping.executable || mapping.path == "[vsyscall]") continue;
    const proc::Mapping* known = proc::mapping_at(mappings_, mapping.start);
    if (known == nullptr || known->inode != mapping.inode || known->end < mapping.end) add(mapping);
  }
}

OutsideStacks::Reader& ProgramImage::reader() {
  if (reader_) return *reader_;
  const auto open = [pid = pid_, processes = processes_, root = root_](const proc::Mapping& mapping) {
    return open_mapped_file(pid, mapping, *processes, *root);
  };
  reader_ = std::make_shared<OutsideStacks::Reader>(pid_, mappings_, open);
  if (!processes_->may_inspect(proc::living_thread(pid_))) reader_->walker.leave_out_python();
  return *reader_;
}

bool ProgramImage::stop_sharing_heap() {
  if (!reader_ || reader_->process.pid() == pid_ || reader_->walker.python().build() == nullptr) return false;
  reader_.reset();
  return true;
}

}  // namespace stacktap
