#include <ctime>
#include <stacktap/stacktap.hpp>

int main() {
  const stacktap::Profiler profiler("file=consumer.collapsed");
  const stacktap::ScopedLabels labels("route", "/");
  while (std::clock() < CLOCKS_PER_SEC / 5) {
  }
}
