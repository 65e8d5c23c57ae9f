// Takes the bytes of a recording apart, and makes changed ones pass their checksums.
#pragma once

#include <cstddef>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#include "report/recording/chunks.h"

namespace stacktap::report::testing {

inline std::string contents_of(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// What gunzip makes of a recording.
inline std::string unpacked(std::string_view recording) {
  Unpacker input(source_of(recording));
  std::string bytes;
  std::string block(4096, '\0');
  while (const std::size_t size = input.read(block)) bytes.append(block, 0, size);
  return bytes;
}

/// Makes every label true to itself. An unpacked body is taken to reach to the next label.
inline std::string with_checksums(std::string bytes) {
  constexpr std::string_view kPrefix = "\xda\x44\x70stacktap";
  const bool is_packed = bytes.starts_with("\x1f\x8b");
  for (std::size_t at = bytes.find(kPrefix); at != std::string::npos;) {
    const std::size_t body = at + kPrefix.size() + sizeof(BodyLabel);
    if (body > bytes.size()) break;
    at = bytes.find(kPrefix, body);
    BodyLabel label;
    std::memcpy(&label, &bytes[body - sizeof label], sizeof label);
    if (!is_packed) {
      label.size = std::min(at, bytes.size()) - body;
      label.body_crc = checksum(std::string_view(bytes).substr(body, label.size));
    }
    label.crc = checksum({reinterpret_cast<const char*>(&label), offsetof(BodyLabel, crc)});
    std::memcpy(&bytes[body - sizeof label], &label, sizeof label);
  }
  return bytes;
}

}  // namespace stacktap::report::testing
