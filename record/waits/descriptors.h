// What another process's file descriptors are, and who else has them open. Nothing here opens the files themselves.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/waits/sockets.h"

namespace stacktap {

struct Descriptor {
  pid_t process;  ///< Or one of its threads.
  int number;

  [[nodiscard]] std::string link() const;
  /// Its file in `fdinfo`.
  [[nodiscard]] std::string info() const;
  /// From the kernel's cache, so that a file server that hangs does not hold this up. Zeroes if it is closed.
  [[nodiscard]] struct statx status() const;
};

/// The number after `key:` at the start of a line of `fdinfo`.
[[nodiscard]] std::uint64_t info_number(std::string_view info, std::string_view key, int base = 10);

/// Searches the processes once, when it is first asked, and keeps what it found.
class Descriptors {
 public:
  /// Searches only `processes`, or all if that is empty.
  explicit Descriptors(std::vector<pid_t> processes) : processes_(std::move(processes)) {}

  [[nodiscard]] bool searches_all() const { return processes_.empty(); }

  /// A path, `pipe:[12]`, `TCP 10.0.0.1:4000 to 10.0.0.2:80`, ...
  [[nodiscard]] std::string describe(Descriptor descriptor);
  /// Those of the same pipe, socket or path, `descriptor` among them.
  [[nodiscard]] std::vector<Descriptor> namesakes(Descriptor descriptor) { return linked_to(descriptor.link()); }
  /// The processes that can write to a pipe or else read from it, or that have the other end of a Unix socket.
  [[nodiscard]] std::vector<pid_t> other_ends(Descriptor descriptor, bool writers);

 private:
  [[nodiscard]] std::vector<Descriptor> linked_to(const std::string& link);

  std::vector<pid_t> processes_;
  std::optional<std::map<std::string, std::vector<Descriptor>>> by_link_;
  Sockets sockets_;
};

}  // namespace stacktap
