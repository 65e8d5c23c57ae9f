#include "record/sources/activity/fault_delays.h"

#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "record/system/fd.h"

namespace stacktap {
namespace {

template <class Plain>
std::string_view text_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// What `bytes` lacks is zero.
template <class Plain>
Plain front_of(std::string_view bytes) {
  Plain value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<char*>(&value));
  return value;
}

/// Empty if there is none of that type.
std::string_view find_attribute(std::string_view attributes, std::uint16_t type) {
  while (attributes.size() >= NLA_HDRLEN) {
    const auto header = front_of<nlattr>(attributes);
    if (header.nla_len < NLA_HDRLEN) break;
    if ((header.nla_type & NLA_TYPE_MASK) == type) return attributes.substr(NLA_HDRLEN, header.nla_len - NLA_HDRLEN);
    attributes.remove_prefix(std::min<std::size_t>(NLA_ALIGN(header.nla_len), attributes.size()));
  }
  return {};
}

/// Sends the kernel a command with one attribute, and returns the answer's attributes; none if it refused.
std::string ask(std::uint16_t family, std::uint8_t command, std::uint16_t type, std::string_view value) {
  constexpr std::size_t kHeaders = NLMSG_HDRLEN + GENL_HDRLEN;
  static const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_GENERIC));
  const nlattr attribute{static_cast<std::uint16_t>(NLA_HDRLEN + value.size()), type};
  const nlmsghdr header{static_cast<std::uint32_t>(kHeaders + NLA_ALIGN(attribute.nla_len)), family, NLM_F_REQUEST};
  std::string request(text_of(header));
  request.append(text_of(genlmsghdr{command, 1})).append(text_of(attribute)).append(value).resize(header.nlmsg_len);
  if (!kernel.write_all(request)) return {};
  std::array<char, 4096> buffer;  // The kernel has answered by the time that the write returns.
  const std::string_view answer(buffer.data(),
                                std::max<ssize_t>(recv(kernel.get(), buffer.data(), buffer.size(), 0), 0));
  if (answer.size() < kHeaders || front_of<nlmsghdr>(answer).nlmsg_type != family) return {};
  return std::string(answer.substr(kHeaders));
}

}  // namespace

std::optional<std::uint64_t> fault_delay_of(pid_t tid) {
  static const auto family = front_of<std::uint16_t>(find_attribute(
      ask(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, text_of(TASKSTATS_GENL_NAME)), CTRL_ATTR_FAMILY_ID));
  if (family == 0) return std::nullopt;
  const std::string answer = ask(family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_PID, text_of(tid));
  const auto stats =
      front_of<taskstats>(find_attribute(find_attribute(answer, TASKSTATS_TYPE_AGGR_PID), TASKSTATS_TYPE_STATS));
  // The id also shows that this kernel lays the fields out as the header does.
  if (static_cast<pid_t>(stats.ac_pid) != tid) return std::nullopt;
  return stats.swapin_delay_total + stats.thrashing_delay_total;
}

}  // namespace stacktap
