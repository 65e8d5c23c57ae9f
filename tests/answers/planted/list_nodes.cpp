// Allocates a node for every number, and frees them all again.
#include <list>

#include "rounds.h"

namespace shop {

OUT_OF_LINE void queue_orders() {
  std::list<int> orders;
  for (int order = 0; order < 10000; ++order) orders.push_back(order);
  g_sink = orders.size();
}

}  // namespace shop

int main() {
  while (has_time_left() != 0) {
    shop::queue_orders();
    honest_work(15000);
  }
}
