// The addresses of other processes' sockets, from the kernel's tables.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

namespace stacktap {

/// Reads the tables of each network namespace once. A socket is known by its inode, and a process that has it.
class Sockets {
 public:
  /// `TCP 10.0.0.1:4000 to 10.0.0.2:80`, `Unix socket /run/app`; empty for another protocol.
  [[nodiscard]] std::string describe(pid_t process, std::uint64_t inode);
  /// The inode of the other end, if that is on this machine and can be told; else 0.
  [[nodiscard]] std::uint64_t peer(pid_t process, std::uint64_t inode);

 private:
  struct Socket {
    std::string protocol;
    std::string local;
    std::string remote;
  };
  using Table = std::unordered_map<std::uint64_t, Socket>;

  [[nodiscard]] const Table& table_of(pid_t process);

  std::map<std::uint64_t, Table> tables_;
};

}  // namespace stacktap
