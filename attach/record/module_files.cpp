#include "attach/record/module_files.h"

#include <fmt/format.h>
#include <sys/auxv.h>

#include <cstring>
#include <filesystem>

#include "agent/unwind/elf_module.h"
#include "attach/system/procfs.h"

namespace stacktap {
namespace {

std::string hex(std::span<const std::uint8_t> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::string build_id_of(const Fd& file) {
  constexpr std::size_t kMostNoteBytes = 1U << 16U;
  Elf64_Ehdr header{};
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header) return {};
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (pread(file.get(), &segment, sizeof segment, static_cast<off_t>(header.e_phoff + i * sizeof segment)) <= 0)
      break;
    if (segment.p_type != PT_NOTE) continue;
    std::vector<std::uint8_t> notes(std::min(segment.p_filesz, kMostNoteBytes));
    if (pread(file.get(), notes.data(), notes.size(), static_cast<off_t>(segment.p_offset)) <= 0) break;
    if (const auto id = unwind::build_id_in(notes, segment.p_align); !id.empty()) return hex(id);
  }
  return {};
}

/// Every process on one kernel has the same vDSO.
Fd own_vdso() {
  const auto mappings = proc::mappings_of(getpid());
  const proc::Mapping* vdso = proc::mapping_at(mappings, getauxval(AT_SYSINFO_EHDR));
  return vdso == nullptr ? Fd() : Fd::holding({reinterpret_cast<const char*>(vdso->start), vdso->end - vdso->start});
}

/// A target chooses the path, so it may name a pipe or a device, which must not be opened.
Fd open_regular_file(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) ? Fd::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
                                                                 : Fd();
}

/// Debian's `redis-server` is a link to `redis-check-rdb`, and a user knows the program by the first.
std::string as_invoked(const std::string& path, const std::string& process_name) {
  const auto link = std::filesystem::path(path).replace_filename(process_name);
  std::error_code missing;
  const bool is_version = std::filesystem::path(path).filename().string().starts_with(process_name);
  return !is_version && std::filesystem::equivalent(path, link, missing) ? link.string() : path;
}

}  // namespace

void ModuleFiles::take_in(store::Id id) {
  const store::ModuleRecord* record = store_.modules().at(id);
  if (record == nullptr || record->whole.load(std::memory_order_acquire) == 0 || modules_.contains(id)) return;
  auto& [module, file] = modules_[id];
  module.path.assign(record->path.data(), strnlen(record->path.data(), record->path.size()));
  module.build_id =
      hex(std::span(record->build_id).first(std::min<std::size_t>(record->build_id_size, record->build_id.size())));
  if (record->kind == store::ModuleKind::generated) {
    module = {report::ModuleKind::generated, "[jit]"};
    return;
  }
  if (module.path.starts_with("linux-vdso")) {
    module.path = "[vdso]";
    file = own_vdso();
    return;
  }

  // The surest ways first: they find a file that was deleted or replaced, or is in a container.
  std::vector<std::string> candidates;
  const TrackedProcess* process = processes_.find(record->process);
  if (const pid_t tid = process != nullptr && process->handle ? proc::living_thread(process->pid) : 0) {
    const auto mappings = proc::mappings_of(tid);
    if (const proc::Mapping* mapping = proc::mapping_at(mappings, record->start)) {
      if (!module.path.starts_with('/') || module.path.starts_with("/proc/")) module.path = mapping->path;
      // Another library may be at that address by now, which only a build id would show.
      if (!module.build_id.empty() || mapping->path == module.path) {
        candidates.push_back(proc::path(tid, fmt::format("map_files/{:x}-{:x}", mapping->start, mapping->end)));
        candidates.push_back(proc::path(tid, "root" + mapping->path));
      }
      if (proc::read_link(proc::path(tid, "exe")).starts_with(mapping->path))
        candidates.push_back(proc::path(tid, "exe"));
    }
    candidates.push_back(proc::path(tid, "root" + module.path));
  }
  if (module.path.ends_with(" (deleted)")) module.path.resize(module.path.rfind(' '));
  if (process != nullptr) module.path = as_invoked(module.path, process->name);
  candidates.push_back(module.path);
  for (const std::string& candidate : candidates) {
    file = open_regular_file(candidate);
    if (file && build_id_of(file).starts_with(module.build_id)) return;
  }
}

void ModuleFiles::update() {
  // A record that is not whole yet is taken in when a snapshot needs it.
  for (const store::Id end = store_.modules().end(); next_ < end; ++next_) take_in(next_);
}

report::SnapshotModule ModuleFiles::describe(store::Id id) {
  take_in(id);
  const auto found = modules_.find(id);
  if (found == modules_.end()) return {.path = "[unknown]"};
  report::SnapshotModule module = found->second.description;
  module.fd = found->second.file.get();
  return module;
}

}  // namespace stacktap
