// From file names to one Profile.
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "report/model/merger.h"
#include "report/report.h"

namespace stacktap::report {
namespace {

std::string read_all(std::FILE* file) {
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file)) bytes.append(block.data(), size);
  if (std::ferror(file) != 0) throw std::system_error(errno, std::generic_category());
  return bytes;
}

Profile read_profile(const std::string& path) {
  const bool is_stdin = path == "-";
  try {
    if (is_stdin) return decode_recording(read_all(stdin));
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), &std::fclose);
    if (!file) throw std::system_error(errno, std::generic_category());
    return decode_recording(read_all(file.get()));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read " + (is_stdin ? "standard input" : path) + ": " + error.what());
  }
}

}  // namespace

Profile read_profiles(std::span<const std::string> paths) {
  if (paths.size() == 1) return read_profile(paths.front());
  Merger merger;
  for (const std::string& path : paths) merger.add(read_profile(path));
  return std::move(merger).finish();
}

}  // namespace stacktap::report
