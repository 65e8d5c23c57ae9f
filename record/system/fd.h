// An owned file descriptor.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace stacktap {

class Fd {
 public:
  Fd() = default;
  explicit Fd(long fd) noexcept : fd_(static_cast<int>(fd)) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  /// Empty on failure, with errno set.
  [[nodiscard]] static Fd open(const std::string& path, int flags = O_RDONLY) noexcept {
    return Fd(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  }

  /// A file in memory that holds `bytes`, to be read from its start.
  [[nodiscard]] static Fd holding(std::string_view bytes);

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  /// From here to the end, or to the first error.
  [[nodiscard]] std::string read_all() const;

  /// Fills `space`, unless the file ends or cannot be read. Returns how much it has filled.
  std::size_t read_at(std::uint64_t offset, std::span<char> space) const noexcept;

  /// False on failure, with errno set.
  [[nodiscard]] bool write_all(std::string_view bytes) const noexcept;

 private:
  int fd_ = -1;
};

/// In a forked child that will never destroy the objects that own them. The standard streams stay too.
void close_all_but(int kept) noexcept;

/// For a perf event for each thread, and a descriptor for each process and module.
void allow_many_descriptors();

struct Pipe {
  Fd read_end;
  Fd write_end;
  Pipe();
};

/// Points the standard streams at /dev/null, so that nobody waits for this process to close them.
void let_go_of_streams();

}  // namespace stacktap
