// scribbler SEED: works, and by turns writes junk over the pages of its profile's store that are in use.
#include <sys/mman.h>

#include <array>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "tests/targets/work.h"

namespace {

constexpr std::size_t kPageSize = 4096;

std::vector<std::uint32_t*> used_pages() {
  std::vector<std::uint32_t*> pages;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("stacktap-store") == std::string::npos) continue;
    const std::uintptr_t start = std::stoul(line, nullptr, 16);
    std::vector<unsigned char> resident((std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - start) / kPageSize);
    mincore(reinterpret_cast<void*>(start), resident.size() * kPageSize, resident.data());
    for (std::size_t page = 0; page < resident.size(); ++page) {
      if (resident[page] != 0) pages.push_back(reinterpret_cast<std::uint32_t*>(start + page * kPageSize));
    }
  }
  return pages;
}

}  // namespace

int main(int argc, char** argv) {
  std::mt19937 random(std::stoul(argv[argc - 1]));
  work(30'000'000);
  const auto pages = used_pages();
  if (pages.empty()) return 3;
  for (int round = 0; round < 10; ++round, work(3'000'000)) {
    for (int words = 0; words < 40; ++words) {
      // Tables fill from their start, and a small number passes more checks than a large one.
      const std::array<std::uint64_t, 3> junk{random(), random() % 64, ~0U};
      pages[random() % pages.size()][random() % (random() % 2 == 0 ? 128 : kPageSize / 4)] =
          junk[random() % junk.size()];
    }
  }
  return 0;
}
