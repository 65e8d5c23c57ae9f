#include "attach/serve/bounded_server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <optional>

#include "record/system/clock.h"

namespace stacktap {
namespace {

constexpr int kMostConnections = 32;
constexpr std::uint64_t kTimeToAsk = 5 * kSecond;
constexpr std::size_t kLargestRequest = std::size_t{32} * 1024;
/// For a client to make room for more of an answer.
constexpr std::chrono::seconds kTimeToListen{10};

struct Refusal {
  std::string_view status;
  std::string cause;
};

void set_option(int socket, int name, int value) { setsockopt(socket, SOL_SOCKET, name, &value, sizeof value); }

bool is_option_off(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 && value == 0;
}

/// In network order; 0 for all but an Internet socket.
in_port_t local_port(int socket) {
  sockaddr_in6 address{};  // IPv4 has its port in the same place.
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return address.sin6_family == AF_INET || address.sin6_family == AF_INET6 ? address.sin6_port : 0;
}

/// The connection that the library has just accepted, which it does not name. Each one that is found gets
/// SO_KEEPALIVE, so the new one is the one without. It took the lowest free descriptor, so the search is short.
std::optional<int> take_new_connection(int listener) {
  const in_port_t port = local_port(listener);
  for (int fd = 0, end = getdtablesize(); port != 0 && fd < end; ++fd) {
    if (fd == listener || !is_option_off(fd, SO_KEEPALIVE) || local_port(fd) != port) continue;
    set_option(fd, SO_KEEPALIVE, 1);
    return fd;
  }
  return std::nullopt;
}

bool becomes_readable(int socket, std::uint64_t deadline) {
  const std::uint64_t time = now();
  pollfd watched{socket, POLLIN};
  const timespec span = timespec_of(deadline - time);
  return time < deadline && ppoll(&watched, 1, &span, nullptr) == 1;
}

/// Waits until all of the request's headers have arrived, and leaves them unread.
std::optional<Refusal> wait_for_request(int socket) {
  const std::uint64_t deadline = now() + kTimeToAsk;
  std::string bytes(kLargestRequest, '\0');
  for (ssize_t arrived = 0; arrived < std::ssize(bytes);) {
    set_option(socket, SO_RCVLOWAT, static_cast<int>(arrived) + 1);  // Else what has arrived would end each wait.
    const bool in_time = becomes_readable(socket, deadline);
    set_option(socket, SO_RCVLOWAT, 1);
    if (!in_time) return Refusal{"408 Request Timeout", "a request must arrive within 5 s"};
    const ssize_t count = recv(socket, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
    if (count <= arrived) return Refusal{"400 Bad Request", "the request ends before its headers do"};
    arrived = count;
    if (bytes.find("\n\r\n") != std::string::npos) return std::nullopt;
  }
  return Refusal{"431 Request Header Fields Too Large", "a request may have 32 KB at most"};
}

void refuse_and_close(int socket, const Refusal& refusal, std::uint64_t linger) {
  const std::string answer =
      fmt::format("HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
                  refusal.status, refusal.cause.size() + 1, refusal.cause);
  send(socket, answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  // Closing with bytes unread would reset the connection, and the client could lose the answer.
  shutdown(socket, SHUT_WR);
  std::array<char, 4096> unread{};
  const std::uint64_t end = now() + linger;
  while (becomes_readable(socket, end) && recv(socket, unread.data(), unread.size(), MSG_DONTWAIT) > 0) {
  }
  close(socket);
}

/// Lets the library have a connection only once its request is there, whole and small.
class Workers final : public httplib::TaskQueue {
 public:
  using Task = std::function<void()>;
  using Accepted = decltype(std::declval<TaskQueue>().enqueue(Task()));  ///< void in 0.11, and bool in 0.18.

  explicit Workers(int listener) : listener_(listener) {}

  Accepted enqueue(Task answer_and_close) override {
    const std::optional<int> socket = take_new_connection(listener_);
    if (!socket) {
      pool_.enqueue(std::move(answer_and_close));  // The server is stopping, so this only closes.
    } else if (busy_ >= kMostConnections) {
      const auto cause = fmt::format("{} connections are open already. Try again", kMostConnections);
      refuse_and_close(*socket, {"503 Service Unavailable", cause}, 10 * kMillisecond);
    } else {
      ++busy_;
      pool_.enqueue([this, fd = *socket, task = std::move(answer_and_close)] {
        const std::optional<Refusal> refusal = wait_for_request(fd);
        refusal ? refuse_and_close(fd, *refusal, kSecond) : task();
        --busy_;
      });
    }
    return Accepted(true);
  }

  void shutdown() override { pool_.shutdown(); }

 private:
  int listener_;
  std::atomic<int> busy_ = 0;
  httplib::ThreadPool pool_{kMostConnections};
};

}  // namespace

BoundedServer::BoundedServer() {
  new_task_queue = [this] { return new Workers(listener_); };
  set_keep_alive_max_count(1);  // A second request on a connection would not be bounded.
  set_payload_max_length(0);
  set_write_timeout(kTimeToListen);
  // The default is SO_REUSEPORT, with which a second server would share the port in silence.
  set_socket_options([this](int socket) {
    listener_ = socket;
    set_option(socket, SO_REUSEADDR, 1);
  });
}

}  // namespace stacktap
