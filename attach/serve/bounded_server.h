// An HTTP server that no client can hold up or fill: cpp-httplib bounds each read, but not a whole request, its
// headers, or its queue of connections.
#pragma once

#include <httplib.h>

namespace stacktap {

class BoundedServer : public httplib::Server {
 public:
  static constexpr int kMostConnections = 32;

  BoundedServer();

 private:
  bool process_and_close_socket(socket_t socket) override;
};

}  // namespace stacktap
