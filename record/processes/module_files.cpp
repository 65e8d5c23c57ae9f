#include "record/processes/module_files.h"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>

#include "core/unwind/elf_module.h"
#include "record/processes/memory_image.h"
#include "record/system/clock.h"
#include "record/system/procfs.h"
#include "record/system/target.h"
#include "report/files/untrusted_file.h"

namespace stacktap {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

std::string hex(std::span<const std::uint8_t> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::vector<Elf64_Phdr> segments_of(int file) {
  Elf64_Ehdr header{};
  if (pread(file, &header, sizeof header, 0) != sizeof header) return {};
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  const auto size = static_cast<ssize_t>(segments.size() * sizeof(Elf64_Phdr));
  if (pread(file, segments.data(), size, static_cast<off_t>(header.e_phoff)) != size) return {};
  return segments;
}

std::string build_id_of(const Fd& file) {
  constexpr std::size_t kMostNoteBytes = 1U << 16U;
  for (const Elf64_Phdr& segment : segments_of(file.get())) {
    if (segment.p_type != PT_NOTE) continue;
    std::vector<std::uint8_t> notes(std::min(segment.p_filesz, kMostNoteBytes));
    if (pread(file.get(), notes.data(), notes.size(), static_cast<off_t>(segment.p_offset)) <= 0) break;
    if (const auto id = unwind::build_id_in(notes, segment.p_align); !id.empty()) return hex(id);
  }
  return {};
}

/// Debian's `redis-server` is a link to `redis-check-rdb`, and a user knows the program by the first.
std::string as_invoked(const std::string& path, const std::string& process_name) {
  const auto link = std::filesystem::path(path).replace_filename(process_name);
  std::error_code missing;
  const bool is_version = std::filesystem::path(path).filename().string().starts_with(process_name);
  return !is_version && std::filesystem::equivalent(path, link, missing) ? link.string() : path;
}

/// A library that was loaded from memory has no path, but the program most often keeps it open.
Fd open_by_descriptor(pid_t tid, const proc::Mapping& mapping) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(proc::path(tid, "fd"), error); !error && entry != end(entry);
       entry.increment(error)) {
    if (!proc::read_link(entry->path()).starts_with(mapping.path)) continue;
    Fd file(report::open_as({}, entry->path()));
    if (struct stat status{}; fstat(file.get(), &status) == 0 && status.st_ino == mapping.inode) return file;
  }
  return {};
}

bool was_overwritten(const Fd& file, const struct stat& opened) {
  struct stat now {};
  return fstat(file.get(), &now) == 0 && store::nanoseconds_of(now.st_mtim) != store::nanoseconds_of(opened.st_mtim);
}

/// The date at which the process began; for one that is gone, the date at which the profile did.
std::time_t start_date(pid_t pid, std::uint64_t profile_start) {
  constexpr std::time_t kRounding = 2;
  const std::uint64_t age = (pid == 0 ? std::nullopt : age_of(pid)).value_or(now() - profile_start) / kSecond;
  return std::time(nullptr) - static_cast<std::time_t>(age) - kRounding;
}

}  // namespace

bool read_at_address(int file, std::uint64_t address, std::span<std::uint8_t> bytes) {
  return std::ranges::any_of(segments_of(file), [&](const Elf64_Phdr& segment) {
    const std::uint64_t offset = address - segment.p_vaddr;
    return segment.p_type == PT_LOAD && offset < segment.p_filesz &&
           pread(file, bytes.data(), bytes.size(), static_cast<off_t>(segment.p_offset + offset)) == std::ssize(bytes);
  });
}

Fd ModuleFiles::open_path(const std::string& path, const std::string& root) const {
  return Fd(report::open_as(root.empty() ? processes_.user_outside() : processes_.user(), path, root));
}

std::string ModuleFiles::keep_root(pid_t tid) {
  const auto key_of = [](pid_t id) {
    struct stat root {};
    stat(proc::path(id, "root").c_str(), &root);
    return std::tuple(proc::namespace_of(id, "mnt"), root.st_dev, root.st_ino);
  };
  const auto key = key_of(tid);
  if (key == key_of(getpid())) return {};
  Fd& root = roots_[key];
  if (!root) root = Fd::open(proc::path(tid, "root"), O_PATH | O_DIRECTORY);
  return root ? fmt::format("/proc/self/fd/{}", root.get()) : "";
}

void ModuleFiles::take_in(store::Id id) {
  const store::ModuleRecord* record = store_.modules().at(id);
  if (record == nullptr || record->whole.load(std::memory_order_acquire) == 0 || modules_.contains(id)) return;
  Module& module = modules_[id];
  report::SnapshotModule& description = module.description;
  const TrackedProcess* process = processes_.find(record->process);
  const pid_t tid = process != nullptr && process->handle ? proc::living_thread(process->pid) : 0;
  if (tid != 0) description.root = keep_root(tid), processes_.check_user(tid);

  if (record->kind == store::ModuleKind::generated) {
    description.kind = report::ModuleKind::generated;
    description.path = "[jit]";
    // The same number in this process's /tmp would be another process's.
    if (process == nullptr || process->inner_pid == 0 || (process->in_other_namespace && tid == 0)) return;
    module.jit_map = {
        fmt::format("/tmp/perf-{}.map", tid == 0 ? process->inner_pid : proc::Status(process->pid).inner_id()),
        tid == 0 ? geteuid() : static_cast<uid_t>(proc::Status(tid).number("Uid")),
        start_date(tid == 0 ? 0 : process->pid, store_.settings().start_time)};
    open_jit_map(module);
    return;
  }
  description.path.assign(record->path.data(), strnlen(record->path.data(), record->path.size()));
  description.build_id =
      hex(std::span(record->build_id).first(std::min<std::size_t>(record->build_id_size, record->build_id.size())));
  if (description.path.starts_with("linux-vdso")) {
    description.path = report::kVdsoPath;
  } else if (description.path == report::kKernelPath) {
    // An agent must not learn where the kernel's functions are by claiming to have run there.
    if (processes_.method() != report::Method::outside) description.path = "[unknown]";
  } else {
    module.file = std::make_shared<Fd>(open_image(*record, process, tid, description));
  }
  fstat(module.file->get(), &module.opened);
}

Fd ModuleFiles::open_image(const store::ModuleRecord& record, const TrackedProcess* process, pid_t tid,
                           report::SnapshotModule& description) const {
  std::string& path = description.path;
  const auto mappings = tid != 0 && processes_.may_inspect(tid) ? proc::mappings_of(tid) : std::vector<proc::Mapping>();
  const proc::Mapping* mapping = proc::mapping_at(mappings, record.start);
  Fd file;
  const auto fits = [&](Fd candidate) {
    struct stat status {};
    if (fstat(candidate.get(), &status) != 0) return false;
    file = std::move(candidate);
    if (!build_id_of(file).starts_with(description.build_id)) return false;
    description.modified = status.st_mtime;
    return true;
  };

  bool is_deleted = path.ends_with(kDeleted);
  bool is_mapped = false;
  std::string link;
  if (mapping != nullptr) {
    if (!path.starts_with('/') || path.starts_with("/proc/")) path = mapping->path;
    link = proc::path(tid, fmt::format("map_files/{:x}-{:x}", mapping->start, mapping->end));
    is_deleted |= proc::read_link(link).ends_with(kDeleted);
    // Another library may be at that address by now, which only a build id would show.
    is_mapped = !description.build_id.empty() || mapping->path == path;
  }
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  if (process != nullptr) path = as_invoked(path, process->name);

  // The surest ways first: they find a file that was deleted or replaced, or is in a container.
  if (is_mapped && fits(Fd(report::open_as({}, link)))) return file;
  const std::string program = proc::path(tid, "exe");
  if (mapping != nullptr && proc::read_link(program).starts_with(mapping->path) &&
      fits(Fd(report::open_as({}, program))))
    return file;
  if (is_mapped && mapping->path.starts_with("/memfd:") && fits(open_by_descriptor(tid, *mapping))) return file;
  // Without a build id, nothing would tell a deleted file from the one that took its place.
  if (!is_deleted || !description.build_id.empty()) {
    if (is_mapped && fits(open_path(mapping->path, description.root))) return file;
    if (!description.root.empty() && fits(open_path(path, description.root))) return file;
    if (fits(open_path(path, ""))) return file;
  }
  // Opening `map_files` takes a privilege, but what the loader needed of the file is in the target's memory.
  Fd copy = is_mapped ? copy_module_image(tid, mappings, record.start) : Fd();
  return copy ? std::move(copy) : std::move(file);
}

// A runtime may write the file late, even at its exit, or delete it then.
void ModuleFiles::open_jit_map(Module& module) const {
  Fd map = open_path(module.jit_map.path, module.description.root);
  struct stat file {};
  if (!map || fstat(map.get(), &file) != 0 || file.st_mtime < module.jit_map.not_before) return;
  if (file.st_uid == module.jit_map.owner || file.st_uid == 0) module.file = std::make_shared<Fd>(std::move(map));
}

void ModuleFiles::update() {
  // A record that is not whole yet is taken in when a snapshot needs it.
  for (const store::Id end = store_.modules().end(); next_ < end; ++next_) take_in(next_);
}

report::SnapshotModule ModuleFiles::describe(store::Id id, OpenFiles& files) {
  take_in(id);
  const auto found = modules_.find(id);
  if (found == modules_.end()) return {.path = "[unknown]"};
  Module& module = found->second;
  if (module.description.kind == report::ModuleKind::generated) {
    open_jit_map(module);
  } else if (module.description.build_id.empty() && was_overwritten(*module.file, module.opened)) {
    module.file = std::make_shared<Fd>();
  }
  report::SnapshotModule described = module.description;
  described.fd = files.emplace_back(module.file)->get();
  return described;
}

}  // namespace stacktap
