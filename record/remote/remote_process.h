// The memory and the modules of another process. All is read from its memory, since its files may be gone or replaced.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/unwind/cfi.h"
#include "core/unwind/elf_module.h"
#include "record/system/fd.h"
#include "record/system/procfs.h"

namespace stacktap {

using unwind::Address;
inline constexpr Address kPageSize = 4096;  ///< The smallest. The kernel's may be a multiple.

/// Keeps each page that it has read, until `forget`.
class RemoteMemory final : public unwind::Memory {
 public:
  /// `file` is the process's `mem`, and outlives this.
  explicit RemoteMemory(const Fd& file) : file_(file) {}
  virtual ~RemoteMemory() = default;

  bool read(Address address, Address& value) override { return read_bytes(address, &value, sizeof value); }
  bool read_bytes(Address address, void* into, std::size_t size);
  void forget() { pages_.clear(); }
  /// From here on, `file` is the ELF file of `module`, which outlives this.
  void map_as(unwind::ElfModule module);

  /// Zeroes where it cannot be read.
  template <class T>
  [[nodiscard]] T value_at(Address address) {
    T value{};
    return read_bytes(address, &value, sizeof value) ? value : T{};
  }

 private:
  [[nodiscard]] off_t offset_of(Address page) const;

  const Fd& file_;
  unwind::ElfModule module_;
  std::unordered_map<Address, std::vector<char>> pages_;
};

class RemoteProcess;

class RemoteModule {
 public:
  /// `first` maps the file's start.
  RemoteModule(RemoteProcess& process, const proc::Mapping& first);
  /// Read from `file`, of which `code` maps a part. Its data is then as the linker wrote it, not relocated.
  RemoteModule(RemoteProcess& process, const proc::Mapping& code, Fd file);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string_view file_name() const { return std::string_view(path_).substr(path_.rfind('/') + 1); }
  [[nodiscard]] unwind::ElfModule elf() const { return {bias_, segments_}; }
  [[nodiscard]] unwind::UnwindTable unwind_table() { return {memory_, elf().address_of(PT_GNU_EH_FRAME)}; }
  /// The same if it covers `address`, and else the rules that the process's `file_rules_of` gives.
  [[nodiscard]] unwind::UnwindTable unwind_table(Address address);
  [[nodiscard]] std::vector<std::uint8_t> build_id();
  [[nodiscard]] RemoteMemory& memory() { return memory_; }

  /// Every version of a symbol that the module exports, the default one first.
  [[nodiscard]] std::vector<unwind::CodeRange> exports(std::string_view name);
  /// The address of the default one, or 0.
  [[nodiscard]] Address address_of(std::string_view name);
  /// Whether `name` is among the names that it imports or exports.
  [[nodiscard]] bool mentions(std::string_view name);
  /// Of an entry of its dynamic section; 0 if there is none.
  [[nodiscard]] Address dynamic_value(Elf64_Sxword tag);

 private:
  [[nodiscard]] Address dynamic_address(Elf64_Sxword tag);

  RemoteProcess& process_;
  Fd file_;  ///< Empty for a module that is read from memory.
  RemoteMemory memory_;
  std::optional<unwind::CopiedTable> file_rules_;
  std::string path_;
  Address bias_ = 0;
  std::vector<Elf64_Phdr> segments_;
};

class RemoteProcess {
 public:
  /// Throws std::system_error without ptrace rights.
  explicit RemoteProcess(pid_t pid);

  using OpenFile = std::function<Fd(const proc::Mapping&)>;
  /// For a process that may be gone, or be running another program. It has only the executable mappings that it is
  /// told of, and their modules are read from the files that `open` finds.
  RemoteProcess(pid_t pid, std::vector<proc::Mapping> code, OpenFile open);
  void add_mapping(const proc::Mapping& code) { proc::overlay(mappings_, code); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const Fd& memory_file() const { return memory_; }
  [[nodiscard]] const std::vector<proc::Mapping>& mappings() const { return mappings_; }
  void reload_mappings();

  /// Null for an address in no module.
  [[nodiscard]] RemoteModule* module_at(Address address);
  [[nodiscard]] std::vector<RemoteModule*> modules();
  [[nodiscard]] RemoteModule* program() { return module_at(auxiliary_value(AT_ENTRY)); }
  /// glibc's two main parts, and the agent. Null if not loaded.
  [[nodiscard]] RemoteModule* libc();
  /// Throws if there is none, as after an `exec` or an exit.
  [[nodiscard]] RemoteModule& required_libc();
  [[nodiscard]] RemoteModule* loader();
  [[nodiscard]] RemoteModule* agent();
  /// libc, and before 2.34 the libraries that have since become part of it.
  [[nodiscard]] std::vector<RemoteModule*> libc_parts();

  [[nodiscard]] Address auxiliary_value(std::uint64_t type) const;
  /// The stack pointer that the process began with.
  [[nodiscard]] Address first_frame() const { return first_frame_; }

  /// Unbuffered. Writing ignores the protection of private pages.
  [[nodiscard]] bool read(Address address, std::span<std::byte> bytes) const;
  [[nodiscard]] bool write(Address address, std::span<const std::byte> bytes) const;

  /// If set, gives the bytes of an `unwind::CopiedTable` for the module that holds an address. They must outlive this.
  std::function<std::span<const std::byte>(RemoteModule&, Address)> file_rules_of;

 private:
  [[nodiscard]] RemoteModule* module_starting_at(const proc::Mapping& first);
  [[nodiscard]] RemoteModule* module_of_file(const proc::Mapping* mapping);
  [[nodiscard]] std::vector<RemoteModule*> list_loaded_modules();
  [[nodiscard]] RemoteModule* first_module_exporting(std::string_view file_prefix, std::string_view symbol);

  [[nodiscard]] RemoteModule* module_in_file(const proc::Mapping& code);

  pid_t pid_;
  pid_t living_thread_;
  Fd memory_;
  std::string auxiliary_vector_;
  Address first_frame_ = 0;
  std::vector<proc::Mapping> mappings_;
  std::map<std::pair<Address, std::string>, std::unique_ptr<RemoteModule>> modules_;
  std::optional<std::vector<RemoteModule*>> loaded_modules_;
  OpenFile open_;
  std::map<std::pair<Address, std::uint64_t>, std::unique_ptr<RemoteModule>> modules_in_files_;
};

template <class T>
[[nodiscard]] std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}
template <class T>
[[nodiscard]] std::span<std::byte> writable_bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Whether the agent's library is among `mappings`.
[[nodiscard]] bool has_agent(const std::vector<proc::Mapping>& mappings);

}  // namespace stacktap
