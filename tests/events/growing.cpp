// A server with a cache of each usual kind, which may also leak. When it waits to be attached to, they are full by
// then.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>
#include <list>
#include <random>
#include <utility>
#include <vector>

#include "tests/events/known_split.h"

namespace {

constexpr std::size_t kBlock = 4096;
constexpr std::size_t kEntries = 4096;
constexpr std::size_t kLeakedBlock = 256;
constexpr std::size_t kCaches = 4;

// A macro, so that each caller is the innermost function.
#define TOUCHED_BLOCK(size) touched(std::malloc(size), size)

void* touched(void* block, std::size_t size) {
  std::memset(block, 1, size);
  keep(block);
  return block;
}

std::vector<void*> fifo(kEntries);
std::vector<void*> slow_fifo(kEntries);
std::vector<void*> slots(kEntries);
std::vector<void*> filled(kEntries);
std::list<std::pair<std::size_t, void*>> recent;
std::vector<decltype(recent)::iterator> entry_of_key(2 * kEntries, recent.end());
std::minstd_rand chance;  // NOLINT(cert-msc32-c,cert-msc51-cpp)

}  // namespace

NAMED void fifo_cache(std::size_t turn) { std::free(std::exchange(fifo[turn % kEntries], TOUCHED_BLOCK(kBlock))); }
NAMED void slow_cache(std::size_t turn) { std::free(std::exchange(slow_fifo[turn % kEntries], TOUCHED_BLOCK(kBlock))); }
NAMED void random_cache(std::size_t slot) { std::free(std::exchange(slots[slot % kEntries], TOUCHED_BLOCK(kBlock))); }
NAMED void filled_once(std::size_t turn) {
  if (filled[turn % kEntries] == nullptr) filled[turn % kEntries] = TOUCHED_BLOCK(kBlock);
}
NAMED void lru_cache(std::size_t key) {
  if (entry_of_key[key] != recent.end()) return recent.splice(recent.begin(), recent, entry_of_key[key]);
  if (recent.size() == kEntries) {
    std::free(recent.back().second);
    entry_of_key[recent.back().first] = recent.end();
    recent.pop_back();
  }
  entry_of_key[key] = recent.emplace(recent.begin(), key, TOUCHED_BLOCK(kBlock));
}
NAMED void scratch() { std::free(TOUCHED_BLOCK(4 * kBlock)); }
NAMED void leaks() { keep(TOUCHED_BLOCK(kLeakedBlock)); }

namespace {

bool was_filled = false;

void fill_caches() {
  for (std::size_t turn = 0; turn < kEntries; ++turn)
    fifo_cache(turn), slow_cache(turn), random_cache(turn), filled_once(turn), lru_cache(turn);
  was_filled = true;
}

/// Work follows the clock, so that the rates hold on a crowded machine. Most caches turn over three times; the slow one
/// gets only half way round.
void serve(double seconds, double leaked_bytes, double unseen_bytes) {
  constexpr std::size_t kTurns = 3 * kEntries;
  auto* unseen = reinterpret_cast<char*>(
      syscall(SYS_mmap, nullptr, 1L << 26, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L));
  madvise(unseen, 1L << 26, MADV_NOHUGEPAGE);
  const double start = seconds_on(CLOCK_MONOTONIC);
  double leaked = 0;
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    const double progress = static_cast<double>(turn) / kTurns;
    while (seconds_on(CLOCK_MONOTONIC) - start < progress * seconds) usleep(2000);
    if (unseen_bytes > 0) {
      unseen[static_cast<std::size_t>(progress * unseen_bytes)] = 1;
      continue;
    }
    fifo_cache(turn), random_cache(chance()), filled_once(turn), scratch();
    for (int i = 0; i < 2; ++i) lru_cache(chance() % entry_of_key.size());
    if (was_filled && turn % 6 == 0) slow_cache(turn / 6);
    for (; leaked < progress * leaked_bytes; leaked += kLeakedBlock) leaks();
  }
  tell("rate", (leaked + unseen_bytes) / (seconds_on(CLOCK_MONOTONIC) - start));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 3) fill_caches();
  return run_case(argc, argv,
                  {{"caches", [](double seconds) { serve(seconds, 0, 0); }},
                   {"leak", [](double seconds) { serve(seconds, kCaches * kEntries * kBlock / 20.0, 0); }},
                   {"unseen", [](double seconds) { serve(seconds, 0, 16 << 20); }}});
}
