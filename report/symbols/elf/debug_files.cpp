#include "report/symbols/elf/debug_files.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "report/symbols/elf/lazy_library.h"

namespace stacktap::report {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSystemDirectory = "/usr/lib/debug";
constexpr std::size_t kMostFilesScanned = 200'000;
constexpr std::size_t kMostMiniDebugBytes = std::size_t{1} << 30U;

/// The id comes from a target or a recording, and becomes part of a path.
bool is_build_id(const std::string& text) {
  return text.size() >= 4 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::multimap<std::string, std::string> scan(const std::vector<std::string>& directories) {
  std::multimap<std::string, std::string> paths;
  const auto add = [&](const std::string& path) {
    if (const auto file = ElfFile::open(path)) paths.emplace(file->build_id(), path);
  };
  for (const std::string& directory : directories) {
    add(directory);
    std::error_code error;
    fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied, error);
    for (std::size_t count = 0; entry != end(entry) && count < kMostFilesScanned; ++count, entry.increment(error)) {
      add(entry->path());
    }
  }
  return paths;
}

bool has_code(const ElfFile& file) { return file.section(".text") || file.sections().empty(); }

}  // namespace

DebugFiles::DebugFiles(std::vector<std::string> directories) : directories_(std::move(directories)) {
  const char* urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  asks_servers_ = urls != nullptr && *urls != '\0';
}

void DebugFiles::add_in_debug_trees(const WantedModule& module, const std::string& path,
                                    std::vector<Place>& places) const {
  const std::string inside = (fs::path("/") / path).lexically_normal();  // No `..` is left to lead out.
  for (const std::string& directory : directories_) places.push_back({.path = directory + inside, .is_given = true});
  if (!module.root.empty()) places.push_back({std::string(kSystemDirectory) + inside, module.root});
  places.push_back({std::string(kSystemDirectory) + inside});
}

std::vector<DebugFiles::Place> DebugFiles::places_by_build_id(const WantedModule& module) const {
  const std::string& id = module.build_id;
  std::vector<Place> places;
  if (is_build_id(id))
    add_in_debug_trees(module, fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)), places);
  return places;
}

std::optional<ElfFile> DebugFiles::search(const WantedModule& module, const std::vector<Place>& places,
                                          const Test& fits) {
  const auto open = [&](const Place& place) {
    auto file = ElfFile::open(place.path, place.is_given ? std::nullopt : module.user, place.root);
    return file && file->build_id() == module.build_id && fits(*file) ? file : std::nullopt;
  };
  for (const Place& place : places) {
    if (auto file = open(place)) return file;
  }
  if (module.build_id.empty()) return std::nullopt;
  if (!paths_by_build_id_) paths_by_build_id_ = scan(directories_);
  for (auto [entry, end] = paths_by_build_id_->equal_range(module.build_id); entry != end; ++entry) {
    if (auto file = open({.path = entry->second, .is_given = true})) return file;
  }
  return std::nullopt;
}

std::optional<ElfFile> DebugFiles::download(const char* finder, const std::string& build_id) {
  if (!asks_servers_ || !server_failure_.empty() || !is_build_id(build_id)) return std::nullopt;
  auto* begin = load_function<decltype(debuginfod_begin)>(DEBUGINFOD_SONAME, "debuginfod_begin");
  auto* end = load_function<decltype(debuginfod_end)>(DEBUGINFOD_SONAME, "debuginfod_end");
  auto* find = load_function<decltype(debuginfod_find_debuginfo)>(DEBUGINFOD_SONAME, finder);
  debuginfod_client* client = begin != nullptr && end != nullptr && find != nullptr ? begin() : nullptr;
  if (client == nullptr) {
    server_failure_ = DEBUGINFOD_SONAME " could not be loaded";
    return std::nullopt;
  }
  const int fd = find(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);
  end(client);
  if (fd < 0) {
    // A server that does not answer would cost its timeout for every module.
    if (fd != -ENOENT) server_failure_ = std::strerror(-fd);
    return std::nullopt;
  }
  auto file = ElfFile::borrow(fd);
  close(fd);
  return file && file->build_id() == build_id ? file : std::nullopt;
}

std::optional<ElfFile> DebugFiles::find_debug_file(const WantedModule& module, const ElfFile* image) {
  auto places = places_by_build_id(module);
  GElf_Word checksum = 0;
  if (const char* link = image != nullptr ? dwelf_elf_gnu_debuglink(image->get(), &checksum) : nullptr) {
    std::error_code missing;
    const fs::path real = module.root.empty() ? fs::canonical(module.path, missing) : fs::path();
    for (const std::string folder : {fs::path(module.path).parent_path(), real.parent_path()}) {
      places.push_back({fmt::format("{}/{}", folder, link), module.root});
      places.push_back({fmt::format("{}/.debug/{}", folder, link), module.root});
      add_in_debug_trees(module, fmt::format("{}/{}", folder, link), places);
    }
    add_in_debug_trees(module, link, places);
  }
  if (!module.build_id.empty()) places.push_back({module.path, module.root});

  const auto search_for = [&](bool (ElfFile::*has_content)() const) {
    return search(module, places, [&](const ElfFile& file) {
      return (file.*has_content)() && (!module.build_id.empty() || file.checksum() == checksum);
    });
  };
  auto file = search_for(&ElfFile::has_dwarf);
  if (!file) file = download("debuginfod_find_debuginfo", module.build_id);
  if (!file && (image == nullptr || !image->has_symbols())) file = search_for(&ElfFile::has_symbols);
  return file;
}

std::optional<ElfFile> DebugFiles::find_image(const WantedModule& module) {
  if (module.build_id.empty()) return std::nullopt;
  if (auto vdso = own_vdso(); vdso && vdso->build_id() == module.build_id) return vdso;
  auto file = search(module, {{module.path, module.root}}, has_code);
  return file ? file : download("debuginfod_find_executable", module.build_id);
}

std::optional<ElfFile> DebugFiles::find_shared_dwarf(const WantedModule& module, const ElfFile& file) {
  const auto link = link_to_shared_dwarf(file);
  if (!link) return std::nullopt;
  WantedModule shared{link->path, link->is_build_id ? link->checksum : "", module.root, module.user};

  auto places = places_by_build_id(shared);
  std::error_code missing;
  const fs::path own_path = file.path().empty() ? module.path : file.path();
  for (const fs::path& near : {own_path, fs::canonical(own_path, missing)}) {
    places.push_back({near.parent_path() / link->path, module.root});
    if (!module.root.empty()) places.push_back({near.parent_path() / link->path});
  }
  auto found = search(shared, places, [&](const ElfFile& other) {
    return link->is_build_id || link_to_shared_dwarf(other).value_or(SharedDwarfLink()).checksum == link->checksum;
  });
  return found ? found : download("debuginfod_find_debuginfo", shared.build_id);
}

std::optional<SharedDwarfLink> link_to_shared_dwarf(const ElfFile& file) {
  // GNU's section has a path and a build id. DWARF 5's has a version, a flag, a path, a length and a checksum.
  constexpr std::size_t kVersionAndFlag = 3;
  const auto gnu = file.section(".gnu_debugaltlink");
  const auto section = gnu ? gnu : file.section(".debug_sup");
  std::string_view content = section ? section->bytes() : std::string_view();
  if (!gnu) content.remove_prefix(std::min(kVersionAndFlag, content.size()));
  const auto zero = content.find('\0');
  if (zero == std::string_view::npos || zero + 1 == content.size()) return std::nullopt;
  return SharedDwarfLink{std::string(content.substr(0, zero)), to_hex(content.substr(zero + 1)), gnu.has_value()};
}

std::optional<ElfFile> own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return std::nullopt;
  // All of the file is mapped, and its section headers come last.
  return ElfFile::from_bytes(
      {reinterpret_cast<const char*>(header), header->e_shoff + header->e_shnum * header->e_shentsize});
}

std::optional<ElfFile> open_mini_debug_info(const ElfFile& image) {
  const auto section = image.section(".gnu_debugdata");
  if (!section) return std::nullopt;
  const std::string_view packed = section->bytes();
  for (std::size_t room = 16 * packed.size() + 1; room <= kMostMiniDebugBytes; room *= 4) {
    std::string bytes(room, '\0');
    std::uint64_t most_memory = kMostMiniDebugBytes;
    std::size_t read = 0;
    std::size_t written = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&most_memory, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &read,
                                  packed.size(), reinterpret_cast<std::uint8_t*>(bytes.data()), &written, room);
    if (result == LZMA_OK) return ElfFile::from_bytes(bytes.substr(0, written));
    if (result != LZMA_BUF_ERROR) break;
  }
  return std::nullopt;
}

}  // namespace stacktap::report
