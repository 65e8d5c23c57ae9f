// An HTTP server that no client can hold up or fill: cpp-httplib bounds each read, but not a whole request, its
// headers, or its queue of connections. It uses only the library's public interface, which its versions share.
#pragma once

#include <httplib.h>

namespace stacktap {

class BoundedServer : public httplib::Server {
 public:
  BoundedServer();

 private:
  int listener_ = -1;
};

}  // namespace stacktap
