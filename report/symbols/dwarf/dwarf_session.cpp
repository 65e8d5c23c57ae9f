#include "report/symbols/dwarf/dwarf_session.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "report/files/untrusted_file.h"
#include "report/symbols/dwarf/attributes.h"

namespace stacktap::report {
namespace {

namespace fs = std::filesystem;

constexpr GElf_Word kCompressedWithZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc has since 2.37.
constexpr std::uint64_t kMostUnpackedBytes = std::uint64_t{8} << 30U;

/// libdw reads and unpacks every section that it knows. It would also follow the link to the shared file by itself,
/// without checking the build id.
bool is_unwanted(std::string_view name) {
  constexpr std::array<std::string_view, 9> kEndings = {"debug_loc",      "debug_loclists", "debug_macro",
                                                        "debug_macinfo",  "debug_frame",    "debug_aranges",
                                                        "debug_pubnames", "debug_pubtypes", "gnu_debugaltlink"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return name.ends_with(ending); });
}

}  // namespace

DwarfSession::DwarfSession(ElfFile file, std::optional<ElfFile> shared)
    : file_(std::move(file)), shared_file_(std::move(shared)) {
  prepare(file_);
  if (shared_file_) prepare(*shared_file_);
  restart();
}

// These changes are to libelf's copy, never to the file.
void DwarfSession::prepare(const ElfFile& file) {
  for (ElfSection& section : file.sections()) {
    if (is_unwanted(section.name)) {
      section.header.sh_type = SHT_NOBITS;
      gelf_update_shdr(section.handle, &section.header);
    } else if ((section.header.sh_flags & SHF_COMPRESSED) != 0) {
      unpack_zstd(section);
    }
  }
}

// libelf unpacks zlib, but zstd only since 0.189.
void DwarfSession::unpack_zstd(ElfSection& section) {
  GElf_Chdr header;
  if (gelf_getclass(file_.get()) != ELFCLASS64 || gelf_getchdr(section.handle, &header) == nullptr ||
      header.ch_type != kCompressedWithZstd || header.ch_size > kMostUnpackedBytes) {
    return;
  }
  if (elf_compress(section.handle, 0, 0) == 1) return;  // A libdw as new as that would not see the data set below.
  const std::string_view packed = section.bytes().substr(sizeof header);
  std::string& bytes = unpacked_.emplace_back(header.ch_size, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) != bytes.size()) return;
  Elf_Data* data = elf_getdata(section.handle, nullptr);
  *data = {.d_buf = bytes.data(), .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = bytes.size(), .d_align = 1};
  section.header.sh_flags &= ~GElf_Xword{SHF_COMPRESSED};
  gelf_update_shdr(section.handle, &section.header);
}

std::optional<Dwarf_Die> DwarfSession::full_unit(Dwarf_Die unit, const std::optional<Credentials>& user) const {
  std::uint8_t type = 0;
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return unit;

  // libdw opens whatever is at these paths, and a pipe would hold it for good.
  const fs::path name = text_of(unit, has_attribute(unit, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  const fs::path own = file_.real_path();
  const fs::path folder = own.parent_path();
  for (const fs::path& path :
       {folder / name, folder / text_of(unit, DW_AT_comp_dir) / name, fs::path(own).concat(".dwp")}) {
    std::error_code missing;
    if (fs::is_other(path, missing)) return std::nullopt;
  }
  Dwarf_Die split{};
  if (const FileRights rights(user); rights.hold())
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  return split.addr != nullptr ? std::optional(split) : std::nullopt;
}

void DwarfSession::restart() {
  dwarf_.reset(dwarf_begin_elf(file_.get(), DWARF_C_READ, nullptr));
  shared_.reset(shared_file_ ? dwarf_begin_elf(shared_file_->get(), DWARF_C_READ, nullptr) : nullptr);
  if (dwarf_ && shared_) dwarf_setalt(dwarf_.get(), shared_.get());
}

}  // namespace stacktap::report
