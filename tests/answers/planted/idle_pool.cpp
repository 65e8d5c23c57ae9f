// One thread of a pool gets all the work, which is a search of a tree.
#include <future>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "rounds.h"

using Routes = std::map<std::string, int>;

OUT_OF_LINE void route_requests(const Routes& routes) {
  for (const auto& [path, handler] : routes) g_sink = routes.find(path)->second;
}

OUT_OF_LINE void serve() {
  Routes routes;
  for (int route = 0; route < 5000; ++route) routes["/api/v1/items/" + std::to_string(route)] = route;
  while (has_time_left() != 0) {
    route_requests(routes);
    honest_work(50000);
  }
}

int main() {
  std::promise<void> done;
  const std::shared_future<void> ended = done.get_future();
  std::vector<std::thread> pool(3);
  for (std::thread& thread : pool) thread = std::thread([ended] { ended.wait(); });
  std::thread(serve).join();
  done.set_value();
  for (std::thread& thread : pool) thread.join();
}
