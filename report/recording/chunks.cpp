#include "report/recording/chunks.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <stdexcept>

namespace stacktap::report {
namespace {

using namespace std::string_view_literals;

static_assert(std::endian::native == std::endian::little && std::has_unique_object_representations_v<BodyLabel>);

/// The tag of field 1099, its length, and its first bytes.
constexpr std::string_view kLabelPrefix = "\xda\x44\x70stacktap";
constexpr std::size_t kLabelSize = kLabelPrefix.size() + sizeof(BodyLabel);
static_assert(kLabelSize == 3 + 0x70);

// A gzip member that holds a label uncompressed: its header and that of a stored block; then a checksum and the size.
constexpr std::string_view kMemberHeader = "\x1f\x8b\x08\0\0\0\0\0\0\x03"sv;
constexpr std::string_view kBlockHeader = "\x01\x73\0\x8c\xff"sv;
constexpr std::size_t kLeadSize = kMemberHeader.size() + kBlockHeader.size();
constexpr std::size_t kTrailerSize = 8;

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::uint32_t crc_of_label(const BodyLabel& label) {
  return checksum(bytes_of(label).substr(0, offsetof(BodyLabel, crc)));
}

std::string label_field(BodyLabel label, std::string_view body) {
  label.size = body.size();
  label.body_crc = checksum(body);
  label.crc = crc_of_label(label);
  return std::string(kLabelPrefix).append(bytes_of(label));
}

struct FoundLabel {
  Body body;
  std::uint64_t start = 0;
};

/// The label whose prefix would be at `position` in `bytes`, which begin at `offset` in the file.
std::optional<FoundLabel> label_in(std::string_view bytes, std::size_t position, std::uint64_t offset) {
  if (bytes.size() < position + kLabelSize || !bytes.substr(position).starts_with(kLabelPrefix)) return std::nullopt;
  BodyLabel label;
  std::memcpy(&label, bytes.data() + position + kLabelPrefix.size(), sizeof label);
  if (label.crc != crc_of_label(label)) return std::nullopt;
  const std::string_view lead = position < kLeadSize ? "" : bytes.substr(position - kLeadSize, kLeadSize);
  const bool is_packed = lead.starts_with(kMemberHeader) || lead.ends_with(kBlockHeader);
  return FoundLabel{{label, offset + position + kLabelSize + (is_packed ? kTrailerSize : 0), is_packed},
                    offset + position - (is_packed ? kLeadSize : 0)};
}

std::optional<FoundLabel> first_label_in(std::string_view bytes, std::size_t from, std::uint64_t offset) {
  for (std::size_t at = from; (at = bytes.find(kLabelPrefix, at)) != std::string_view::npos; ++at) {
    if (auto found = label_in(bytes, at, offset)) return found;
  }
  return std::nullopt;
}

std::string_view read_up_to(const ReadAt& read, std::uint64_t offset, std::uint64_t size, std::span<char> space) {
  if (offset >= size) return {};
  return {space.data(), read(offset, space.first(std::min<std::uint64_t>(space.size(), size - offset)))};
}

std::optional<FoundLabel> label_at(const ReadAt& read, std::uint64_t offset, std::uint64_t size) {
  std::array<char, kLeadSize + kLabelSize> space{};
  const std::string_view bytes = read_up_to(read, offset, size, space);
  auto found = label_in(bytes, kLeadSize, offset);
  return found ? found : label_in(bytes, 0, offset);
}

std::optional<FoundLabel> search_label(const ReadAt& read, std::uint64_t from, std::uint64_t size) {
  constexpr std::size_t kStep = 4096;
  std::array<char, kLeadSize + kStep + kLabelSize> space{};
  for (std::uint64_t offset = from; offset < size; offset += kStep) {
    if (auto found = first_label_in(read_up_to(read, offset, size, space), offset == from ? 0 : kLeadSize, offset))
      return found;
  }
  return std::nullopt;
}

}  // namespace

ReadAt read_from(std::string_view bytes) {
  return [bytes](std::uint64_t offset, std::span<char> space) {
    return offset < bytes.size() ? bytes.copy(space.data(), space.size(), offset) : 0;
  };
}

void check_version(std::uint64_t version) {
  if (version <= schema::kVersion) return;
  throw std::runtime_error(fmt::format("it has format version {}, and this stacktap reads up to {}: upgrade stacktap",
                                       version, schema::kVersion));
}

std::string plain_body(BodyLabel label, std::string_view body) { return label_field(label, body).append(body); }

std::string pack_body(BodyLabel label, std::string_view body, Compression compression) {
  const std::string packed = gzip(body, compression);
  label.packed_size = packed.size();
  const std::string field = label_field(label, body);
  const std::array<std::uint32_t, 2> trailer{checksum(field), kLabelSize};
  return std::string(kMemberHeader).append(kBlockHeader).append(field).append(bytes_of(trailer)).append(packed);
}

bool has_label(std::string_view start) { return first_label_in(start.substr(0, kLabelSearchSize), 0, 0).has_value(); }

BodyIndex index_bodies(const ReadAt& read, std::uint64_t size) {
  BodyIndex index;
  std::optional<BodyLabel> previous;
  std::uint64_t unpacked = 0;
  std::uint64_t whole_until = 0;
  for (auto found = search_label(read, 0, size); found;) {
    const Body body = found->body;
    const BodyLabel& label = body.label;
    check_version(label.version);
    if (previous ? label.sequence <= previous->sequence || label.start_time != previous->start_time
                 : label.sequence == 0 && found->start != 0) {
      refuse_joined_files();
    }
    previous = label;
    const bool fits = body.offset <= size && body.stored_size() <= size - body.offset;
    const std::uint64_t end = fits ? body.offset + body.stored_size() : UINT64_MAX;
    found = label_at(read, end, size);
    // Bytes may be missing as well as wrong, so the next label may lie within this body.
    if (!found && end != size) found = search_label(read, body.offset, size);
    if (!fits || (found && found->start < end)) continue;
    check_expansion(body.stored_size(), label.size, Held::at_once);
    check_expansion(end, unpacked += label.size, Held::in_turn);
    index.bodies.push_back(body);
    whole_until = end;
  }
  index.has_broken_end = whole_until != size;
  if (index.has_broken_end && !index.bodies.empty() && index.bodies.back().label.is_last != 0) refuse_joined_files();
  return index;
}

std::optional<std::string> read_body(const ReadAt& read, const Body& body) {
  std::string stored(body.stored_size(), '\0');
  if (read(body.offset, stored) != stored.size()) return std::nullopt;
  if (body.is_packed) return gunzip_exactly(stored, body.label.size);
  return checksum(stored) == body.label.body_crc ? std::optional(std::move(stored)) : std::nullopt;
}

}  // namespace stacktap::report
