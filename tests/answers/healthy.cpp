// Five programs in which nothing stands out. Each prints how long it waited for a CPU, as a share of what it wanted.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "planted/rounds.h"

namespace {

void arithmetic() {
  while (has_time_left() != 0) {
    double sum = 0;
    for (int step = 1; step < 50000; ++step) sum += std::sin(step) * std::log(step);
    g_sink = static_cast<unsigned long>(std::abs(sum));
  }
}

void sorting() {
  std::vector<int> numbers(50000);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (std::minstd_rand random(g_sink + 1); has_time_left() != 0;) {
    std::shuffle(numbers.begin(), numbers.end(), random);
    std::sort(numbers.begin(), numbers.end());
  }
}

/// It allocates, copies and writes, as any program does, but little.
void reporting() {
  std::ofstream out("/dev/null");
  while (has_time_left() != 0) {
    std::vector<double> figures(2000);
    for (double& figure : figures) honest_work(50), figure = static_cast<double>(g_sink % 100000) / 7;
    for (const double figure : std::vector<double>(figures)) out << figure << '\n';
  }
}

void counting() {
  std::unordered_map<unsigned long, int> counts;
  while (has_time_left() != 0) {
    for (int word = 0; word < 20000; ++word) honest_work(5), ++counts[g_sink % 5000];
  }
}

double g_ran = 0;
double g_waited = 0;

/// Adds up the kernel's figures for each thread as it ends.
struct Scheduling {
  ~Scheduling() {
    double ran = 0;
    double waited = 0;
    std::ifstream("/proc/thread-self/schedstat") >> ran >> waited;
    g_ran += ran;
    g_waited += waited;
  }
};

/// The main thread only waits for its worker.
void delegating() {
  std::thread([] {
    const Scheduling scheduling;
    arithmetic();
  }).join();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> programs = {{"arithmetic", arithmetic},
                                                      {"sorting", sorting},
                                                      {"reporting", reporting},
                                                      {"counting", counting},
                                                      {"delegating", delegating}};
  {
    const Scheduling scheduling;
    programs.at(arguments[1])();
  }
  std::printf("%f\n", g_waited / (g_ran + g_waited));
}
