#include "record/waits/sockets.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include <charconv>

#include "record/system/fd.h"
#include "record/system/procfs.h"
#include "record/waits/words.h"

namespace stacktap {
namespace {

constexpr std::string_view kUnixSocket = "Unix socket";

/// The tables have an address as 32-bit words in the machine's order. Empty for port 0.
std::string endpoint_of(std::string_view text) {
  constexpr std::size_t kDigits = 8;
  const std::string_view digits = take_item(text, ':');
  const std::uint64_t port = number_in(text, 16);
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < std::min(words.size(), digits.size() / kDigits); ++i)
    words[i] = static_cast<std::uint32_t>(number_in(digits.substr(i * kDigits, kDigits), 16));
  const bool is_mapped = words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  const bool is_v4 = digits.size() == kDigits || is_mapped;
  std::array<char, INET6_ADDRSTRLEN> name{};
  inet_ntop(is_v4 ? AF_INET : AF_INET6, &words[is_mapped ? 3 : 0], name.data(), name.size());
  if (port == 0) return "";
  return is_v4 ? fmt::format("{}:{}", name.data(), port) : fmt::format("[{}]:{}", name.data(), port);
}

/// /proc does not show this. The kernel answers for this process's network namespace alone.
std::uint64_t peer_of_unix_socket(std::uint64_t inode) {
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request{{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = AF_UNIX,
             .udiag_states = ~0U,
             .udiag_ino = static_cast<std::uint32_t>(inode),
             .udiag_show = UDIAG_SHOW_PEER,
             .udiag_cookie = {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    std::uint32_t peer;
  } reply{};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const bool is_answered = send(kernel.get(), &request, sizeof request, 0) > 0 &&
                           recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply;
  return is_answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.attribute.nla_type == UNIX_DIAG_PEER
             ? reply.peer
             : 0;
}

}  // namespace

const Sockets::Table& Sockets::table_of(pid_t process) {
  const auto [entry, is_new] = tables_.try_emplace(proc::namespace_of(process, "net"));
  Table& table = entry->second;
  if (!is_new) return table;
  for (const std::string_view file : {"tcp", "tcp6", "udp", "udp6"}) {
    enum Column : std::uint8_t { kLocal = 1, kRemote, kInode = 9 };
    for_each_line(proc::read(process, fmt::format("net/{}", file)), [&](const Words& words) {
      if (words.size() <= kInode) return;
      table[number_in(words[kInode])] = {file[0] == 't' ? "TCP" : "UDP", endpoint_of(words[kLocal]),
                                         endpoint_of(words[kRemote])};
    });
  }
  enum UnixColumn : std::uint8_t { kUnixInode = 6, kPath };
  for_each_line(proc::read(process, "net/unix"), [&](const Words& words) {
    if (words.size() <= kUnixInode) return;
    table[number_in(words[kUnixInode])] = {
        std::string(kUnixSocket), words.size() > kPath ? std::string(words[kPath].begin(), words.back().end()) : "",
        ""};
  });
  table.erase(0);
  return table;
}

std::string Sockets::describe(pid_t process, std::uint64_t inode) {
  const Table& table = table_of(process);
  const auto found = table.find(inode);
  if (found == table.end()) return "";
  Socket socket = found->second;
  if (socket.protocol == kUnixSocket && socket.local.empty()) {
    const auto other = table.find(peer_of_unix_socket(inode));
    socket.local = other != table.end() && !other->second.local.empty() ? other->second.local : std::to_string(inode);
  }
  return fmt::format("{} {}{}{}", socket.protocol, socket.local, socket.remote.empty() ? "" : " to ", socket.remote);
}

std::uint64_t Sockets::peer(pid_t process, std::uint64_t inode) {
  const Table& table = table_of(process);
  const auto own = table.find(inode);
  if (own == table.end()) return 0;
  if (own->second.protocol == kUnixSocket) return peer_of_unix_socket(inode);
  const auto other = std::ranges::find_if(table, [&socket = own->second](const auto& entry) {
    return entry.second.protocol == socket.protocol && entry.second.local == socket.remote &&
           entry.second.remote == socket.local;
  });
  return other != table.end() && !own->second.remote.empty() ? other->first : 0;
}

}  // namespace stacktap
