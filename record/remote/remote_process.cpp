#include "record/remote/remote_process.h"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "core/protocol/injection.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

constexpr std::string_view kAgentName = "libstacktap";

bool is_elf64(const Elf64_Ehdr& header) {
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64;
}

Address start_of_stack(pid_t tid) {
  const std::string stat = proc::read(tid, "stat");
  std::string_view field = proc::stat_field(stat, 28);
  return take_number(field);
}

}  // namespace

bool RemoteMemory::read_bytes(Address address, void* into, std::size_t size) {
  for (auto* next = static_cast<char*>(into); size > 0;) {
    const Address offset = address % kPageSize;
    auto [page, is_new] = pages_.try_emplace(address - offset);
    if (is_new) {
      page->second.resize(kPageSize);
      if (pread(file_.get(), page->second.data(), kPageSize, offset_of(page->first)) <= 0) page->second.clear();
    }
    if (page->second.empty()) return false;
    const std::size_t part = std::min(size, kPageSize - offset);
    next = std::copy_n(&page->second[offset], part, next);
    address += part;
    size -= part;
  }
  return true;
}

void RemoteMemory::map_as(unwind::ElfModule module) {
  module_ = module;
  forget();
}

off_t RemoteMemory::offset_of(Address page) const {
  if (module_.segments.empty()) return static_cast<off_t>(page);
  for (const Elf64_Phdr& segment : module_.segments) {
    const Address start = module_.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && page + kPageSize > start && page < start + segment.p_filesz)
      return static_cast<off_t>(page - start + segment.p_offset);
  }
  return -1;
}

RemoteModule::RemoteModule(RemoteProcess& process, const proc::Mapping& first)
    : process_(process), memory_(process.memory_file()), path_(first.path) {
  const auto header = memory_.value_at<Elf64_Ehdr>(first.start);
  if (!is_elf64(header)) return;
  segments_.resize(header.e_phnum);
  // Tools such as patchelf move the program headers to a segment of their own.
  const auto holder = std::ranges::find_if(process.mappings(), [&](const proc::Mapping& mapping) {
    return mapping.start >= first.start && mapping.path == path_ && mapping.readable &&
           header.e_phoff - mapping.offset < mapping.end - mapping.start;
  });
  const bool is_moved = header.e_phoff >= kPageSize && holder != process.mappings().end();
  const Address file_start = is_moved ? holder->start - holder->offset : first.start;
  if (!memory_.read_bytes(file_start + header.e_phoff, segments_.data(), segments_.size() * sizeof(Elf64_Phdr))) {
    segments_.clear();
  }
  if (const Elf64_Phdr* load = elf().segment_of_type(PT_LOAD)) bias_ = first.start - (load->p_vaddr - load->p_offset);
}

RemoteModule::RemoteModule(RemoteProcess& process, const proc::Mapping& code, Fd file)
    : process_(process), file_(std::move(file)), memory_(file_), path_(code.path) {
  const auto header = memory_.value_at<Elf64_Ehdr>(0);
  segments_.resize(is_elf64(header) ? header.e_phnum : 0);
  memory_.read_bytes(header.e_phoff, segments_.data(), segments_.size() * sizeof(Elf64_Phdr));
  const auto mapped = std::ranges::find_if(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           segment.p_offset < code.offset + (code.end - code.start) &&
           code.offset < segment.p_offset + segment.p_filesz;
  });
  if (mapped == segments_.end()) {
    segments_.clear();
    return;
  }
  bias_ = code.start - code.offset - (mapped->p_vaddr - mapped->p_offset);
  memory_.map_as(elf());
}

unwind::UnwindTable RemoteModule::unwind_table(Address address) {
  if (!process_.file_rules_of || function_at(unwind_table(), address).end != 0) return unwind_table();
  if (!file_rules_) file_rules_.emplace(process_.file_rules_of(*this, address), bias_);
  return file_rules_->table();
}

std::vector<std::uint8_t> RemoteModule::build_id() {
  for (const Elf64_Phdr& segment : segments_) {
    std::vector<std::uint8_t> notes(segment.p_type == PT_NOTE ? std::min(segment.p_memsz, 16 * kPageSize) : 0);
    memory_.read_bytes(bias_ + segment.p_vaddr, notes.data(), notes.size());
    if (const auto id = unwind::build_id_in(notes, segment.p_align); !id.empty()) return {id.begin(), id.end()};
  }
  return {};
}

Address RemoteModule::dynamic_value(Elf64_Sxword tag) {
  const Elf64_Phdr* dynamic = elf().segment_of_type(PT_DYNAMIC);
  for (Address offset = 0; dynamic != nullptr && offset < dynamic->p_memsz; offset += sizeof(Elf64_Dyn)) {
    const auto entry = memory_.value_at<Elf64_Dyn>(bias_ + dynamic->p_vaddr + offset);
    if (entry.d_tag == tag) return entry.d_un.d_val;
    if (entry.d_tag == DT_NULL) break;
  }
  return 0;
}

Address RemoteModule::dynamic_address(Elf64_Sxword tag) {
  return unwind::loaded_address(dynamic_value(tag), bias_, elf().address_of(PT_DYNAMIC));
}

std::vector<unwind::CodeRange> RemoteModule::exports(std::string_view name) {
  constexpr int kLongestChain = 1 << 16;
  const Address table = dynamic_address(DT_GNU_HASH);
  const auto [bucket_count, first_hashed, filter_words] = memory_.value_at<std::array<std::uint32_t, 3>>(table);
  std::vector<unwind::CodeRange> found;
  if (bucket_count == 0) return found;

  const std::uint32_t hash = unwind::gnu_hash(name);
  const Address buckets = table + 16 + Address{filter_words} * 8;
  const Address chains = buckets + Address{bucket_count} * 4;
  Address index = memory_.value_at<std::uint32_t>(buckets + Address{hash % bucket_count} * 4);
  for (int step = 0; index != 0 && index >= first_hashed && step < kLongestChain; ++step, ++index) {
    const auto link = memory_.value_at<std::uint32_t>(chains + (index - first_hashed) * 4);
    if ((link | 1U) == (hash | 1U)) {
      const auto symbol = memory_.value_at<Elf64_Sym>(dynamic_address(DT_SYMTAB) + index * sizeof(Elf64_Sym));
      std::string text(name.size() + 1, '?');
      memory_.read_bytes(dynamic_address(DT_STRTAB) + symbol.st_name, text.data(), text.size());
      const bool hidden =
          (memory_.value_at<std::uint16_t>(dynamic_address(DT_VERSYM) + index * 2) & unwind::kHiddenVersion) != 0;
      if (text.starts_with(name) && text.back() == '\0' && symbol.st_shndx != SHN_UNDEF) {
        found.insert(hidden ? found.end() : found.begin(),
                     {bias_ + symbol.st_value, bias_ + symbol.st_value + symbol.st_size});
      }
    }
    if ((link & 1U) != 0) break;
  }
  return found;
}

Address RemoteModule::address_of(std::string_view name) {
  const auto versions = exports(name);
  return versions.empty() ? 0 : versions.front().start;
}

bool RemoteModule::mentions(std::string_view name) {
  constexpr Address kMostNameBytes = 64U << 20U;
  std::string names(std::min(dynamic_value(DT_STRSZ), kMostNameBytes), '\0');
  memory_.read_bytes(dynamic_address(DT_STRTAB), names.data(), names.size());
  return names.find(std::string(name) + '\0') != std::string::npos;
}

RemoteProcess::RemoteProcess(pid_t pid)
    : pid_(pid),
      living_thread_(proc::living_thread(pid)),
      memory_(Fd::open(proc::path(living_thread_, "mem"), O_RDWR)) {
  if (!memory_) fail_with_errno("cannot open the memory of process {}", pid);
  auxiliary_vector_ = proc::read(living_thread_, "auxv");
  first_frame_ = start_of_stack(living_thread_);
  reload_mappings();
}

RemoteProcess::RemoteProcess(pid_t pid, std::vector<proc::Mapping> code, OpenFile open)
    : pid_(pid),
      living_thread_(proc::living_thread(pid)),
      memory_(Fd::open(proc::path(living_thread_, "mem"))),
      auxiliary_vector_(proc::read(living_thread_, "auxv")),
      first_frame_(start_of_stack(living_thread_)),
      mappings_(std::move(code)),
      open_(std::move(open)) {}

RemoteModule* RemoteProcess::module_in_file(const proc::Mapping& code) {
  auto& module = modules_in_files_[{code.start - code.offset, code.inode}];
  if (!module) module = std::make_unique<RemoteModule>(*this, code, open_(code));
  return module->elf().segments.empty() ? nullptr : module.get();
}

void RemoteProcess::reload_mappings() {
  if (open_) return;
  loaded_modules_.reset();
  mappings_ = proc::mappings_of(living_thread_);
  if (mappings_.empty()) mappings_ = proc::mappings_of(living_thread_ = proc::living_thread(pid_));
}

RemoteModule* RemoteProcess::module_starting_at(const proc::Mapping& first) {
  auto& module = modules_[{first.start, first.path}];
  if (!module) module = std::make_unique<RemoteModule>(*this, first);
  return module->elf().segments.empty() ? nullptr : module.get();
}

RemoteModule* RemoteProcess::module_of_file(const proc::Mapping* mapping) {
  if (mapping == nullptr || (!mapping->path.starts_with('/') && mapping->path != "[vdso]")) return nullptr;
  if (open_) return module_in_file(*mapping);
  // Several mappings may start at the file's first page, as lld lays a small file out. One of them is the module's
  // start.
  for (const proc::Mapping* first = mapping + 1; first-- != mappings_.data();) {
    if (first->path != mapping->path && !first->path.empty()) break;
    if (first->offset != 0 || first->path.empty()) continue;
    if (first != mappings_.data() && first[-1].path == first->path && first[-1].offset == 0 &&
        first[-1].end == first->start) {
      continue;
    }
    return module_starting_at(*first);
  }
  return nullptr;
}

std::vector<RemoteModule*> RemoteProcess::list_loaded_modules() {
  constexpr int kMostModules = 4096;
  std::vector<RemoteModule*> found;
  const auto add = [&](Address start, const std::string& path) {
    if (RemoteModule* module = module_starting_at({.start = start, .path = path})) found.push_back(module);
  };
  add(auxiliary_value(AT_PHDR) / kPageSize * kPageSize, proc::read_link(proc::path(living_thread_, "exe")));
  if (found.empty()) return found;
  RemoteMemory memory(memory_);
  const link_map* program = memory.value_at<r_debug>(found.front()->dynamic_value(DT_DEBUG)).r_map;
  auto entry = memory.value_at<link_map>(reinterpret_cast<Address>(program));
  for (int count = 0; entry.l_next != nullptr && count < kMostModules; ++count) {
    entry = memory.value_at<link_map>(reinterpret_cast<Address>(entry.l_next));
    if (const auto* data = proc::mapping_at(mappings_, reinterpret_cast<Address>(entry.l_ld)))
      add(entry.l_addr, data->path);
  }
  return found;
}

RemoteModule* RemoteProcess::module_at(Address address) {
  const proc::Mapping* mapping = proc::mapping_at(mappings_, address);
  RemoteModule* module = module_of_file(mapping);
  if (module != nullptr || mapping == nullptr || !mapping->executable || mapping->path == "[vsyscall]") return module;
  // A server may have copied its code to huge pages. Only the loader's list tells whose code that is.
  if (!loaded_modules_) loaded_modules_ = list_loaded_modules();
  const auto found = std::ranges::find_if(*loaded_modules_, [address](const RemoteModule* loaded) {
    return loaded->elf().segment_at(address, 1, PF_X) != nullptr;
  });
  return found != loaded_modules_->end() ? *found : nullptr;
}

std::vector<RemoteModule*> RemoteProcess::modules() {
  std::vector<RemoteModule*> found;
  for (const proc::Mapping& mapping : mappings_) {
    RemoteModule* module = mapping.executable ? module_at(mapping.start) : nullptr;
    if (module != nullptr && (found.empty() || found.back() != module)) found.push_back(module);
  }
  return found;
}

RemoteModule* RemoteProcess::first_module_exporting(std::string_view file_prefix, std::string_view symbol) {
  // From the top: `dlmopen` may have loaded a second copy, and later mappings lie lower.
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot parse this library's views::reverse.
  for (auto mapping = mappings_.rbegin(); mapping != mappings_.rend(); ++mapping) {
    if (!mapping->executable || mapping->file_name().find(file_prefix) == std::string_view::npos) continue;
    RemoteModule* module = module_at(mapping->start);
    if (module != nullptr && module->address_of(symbol) != 0) return module;
  }
  return nullptr;
}

RemoteModule* RemoteProcess::libc() { return first_module_exporting("libc", "gnu_get_libc_version"); }
RemoteModule& RemoteProcess::required_libc() {
  RemoteModule* found = libc();
  if (found == nullptr) fail("it no longer has a C library");
  return *found;
}
RemoteModule* RemoteProcess::loader() { return first_module_exporting("ld-", "_rtld_global"); }
RemoteModule* RemoteProcess::agent() { return first_module_exporting(kAgentName, injection::kEntryName); }

std::vector<RemoteModule*> RemoteProcess::libc_parts() {
  std::vector parts{libc(), first_module_exporting("libpthread", "pthread_create"),
                    first_module_exporting("libdl", "dlopen")};
  std::erase(parts, nullptr);
  return parts;
}

Address RemoteProcess::auxiliary_value(std::uint64_t type) const {
  Elf64_auxv_t entry{};
  for (std::size_t offset = 0; offset + sizeof entry <= auxiliary_vector_.size(); offset += sizeof entry) {
    std::memcpy(&entry, &auxiliary_vector_[offset], sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return 0;
}

bool RemoteProcess::read(Address address, std::span<std::byte> bytes) const {
  return pread(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

bool RemoteProcess::write(Address address, std::span<const std::byte> bytes) const {
  return pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

bool has_agent(const std::vector<proc::Mapping>& mappings) {
  return std::ranges::any_of(mappings, [](const proc::Mapping& mapping) {
    return mapping.executable && mapping.file_name().find(kAgentName) != std::string_view::npos;
  });
}

}  // namespace stacktap
