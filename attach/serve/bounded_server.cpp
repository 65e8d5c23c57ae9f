#include "attach/serve/bounded_server.h"

#include <fmt/core.h>
#include <poll.h>

#include "record/system/clock.h"
#include "record/system/fd.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kTimeToAsk = 5 * kSecond;
constexpr std::uint64_t kTimeToListen = 30 * kSecond;
constexpr std::size_t kLargestRequest = std::size_t{32} * 1024;

thread_local bool is_worker = false;

/// With every worker busy, the listening thread takes the connection, only to refuse it.
class Workers final : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> connection) override {
    if (busy_ >= BoundedServer::kMostConnections) return connection();
    ++busy_;
    pool_.enqueue([this, connection = std::move(connection)] {
      is_worker = true;
      connection();
      --busy_;
    });
  }
  void shutdown() override { pool_.shutdown(); }

 private:
  std::atomic<int> busy_ = 0;
  httplib::ThreadPool pool_{BoundedServer::kMostConnections};
};

class BoundedStream final : public httplib::Stream {
 public:
  explicit BoundedStream(int socket) : socket_(socket) {}

  [[nodiscard]] bool is_readable() const override { return becomes_ready(POLLIN, read_until_); }
  [[nodiscard]] bool is_writable() const override { return true; }

  ssize_t read(char* bytes, std::size_t size) override {
    if (received_ >= kLargestRequest)
      return refuse("431 Request Header Fields Too Large", "a request may have 32 KB at most"), -1;
    if (!is_readable()) return refuse("408 Request Timeout", "a request must arrive within 5 s"), -1;
    const ssize_t count = recv(socket_, bytes, size, MSG_DONTWAIT);
    received_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    return count;
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    write_until_ = std::min(write_until_, now() + kTimeToListen);
    for (std::string_view rest(bytes, size); !rest.empty();) {
      const ssize_t count = !refused_ && becomes_ready(POLLOUT, write_until_)
                                ? send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                                : -1;
      if (count < 0) return -1;
      rest.remove_prefix(static_cast<std::size_t>(count));
    }
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return socket_; }

  void refuse(std::string_view status, std::string_view cause) {
    const std::string answer =
        fmt::format("HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
                    status, cause.size() + 1, cause);
    write(answer.data(), answer.size());
    refused_ = true;
  }

  /// Closing with bytes unread would reset the connection, and the client could lose the answer.
  void let_client_finish(std::uint64_t time) const {
    ::shutdown(socket_, SHUT_WR);
    std::array<char, 4096> unread{};
    const std::uint64_t end = now() + time;
    while (becomes_ready(POLLIN, end) && recv(socket_, unread.data(), unread.size(), MSG_DONTWAIT) > 0) {
    }
  }

 private:
  [[nodiscard]] bool becomes_ready(short event, std::uint64_t deadline) const {
    const std::uint64_t time = now();
    pollfd watched{socket_, event};
    const timespec span = timespec_of(deadline - time);
    return time < deadline && ppoll(&watched, 1, &span, nullptr) == 1;
  }

  int socket_;
  std::uint64_t read_until_ = now() + kTimeToAsk;
  std::uint64_t write_until_ = UINT64_MAX;
  std::size_t received_ = 0;
  bool refused_ = false;
};

}  // namespace

BoundedServer::BoundedServer() {
  new_task_queue = [] { return new Workers; };
  set_payload_max_length(0);
  // The default is SO_REUSEPORT, with which a second server would share the port in silence.
  set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
}

bool BoundedServer::process_and_close_socket(socket_t socket) {
  const Fd owned(socket);
  BoundedStream stream(socket);
  bool closed = false;
  if (is_worker) {
    process_request(stream, /*close_connection=*/true, closed, nullptr);
  } else {
    stream.refuse("503 Service Unavailable",
                  fmt::format("{} connections are open already. Try again", kMostConnections));
  }
  stream.let_client_finish(is_worker ? kSecond : 10 * kMillisecond);
  return true;
}

}  // namespace stacktap
