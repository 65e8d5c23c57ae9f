#include "record/system/fd.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "record/system/errors.h"

namespace stacktap {

Fd Fd::holding(std::string_view bytes) {
  Fd file(memfd_create("stacktap", MFD_CLOEXEC));
  if (!file || !file.write_all(bytes) || lseek(file.get(), 0, SEEK_SET) != 0)
    fail_with_errno("cannot make a file in memory");
  return file;
}

std::string Fd::read_all() const {
  std::string bytes;
  std::array<char, 16384> buffer;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(fd_, buffer.data(), buffer.size()))) > 0;) {
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

std::size_t Fd::read_at(std::uint64_t offset, std::span<char> space) const noexcept {
  std::size_t filled = 0;
  while (filled < space.size()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd_, &space[filled], space.size() - filled, static_cast<off_t>(offset + filled)));
    if (count <= 0) break;
    filled += static_cast<std::size_t>(count);
  }
  return filled;
}

bool Fd::write_all(std::string_view bytes) const noexcept {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void close_all_but(int kept) noexcept {
  if (kept > STDERR_FILENO + 1) close_range(STDERR_FILENO + 1, static_cast<unsigned>(kept) - 1, 0);
  close_range(static_cast<unsigned>(std::max(kept, STDERR_FILENO)) + 1, ~0U, 0);
}

void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("cannot make a pipe");
  read_end = Fd(ends[0]);
  write_end = Fd(ends[1]);
}

void let_go_of_streams() {
  const Fd nothing = Fd::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (dup2(nothing.get(), stream) < 0) close(stream);
  }
}

}  // namespace stacktap
