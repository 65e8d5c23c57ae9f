#include "agent/events/live_blocks.h"

#include <sys/mman.h>

#include <mutex>

#include "agent/process/waiting.h"

namespace stacktap::agent {
namespace {

/// At the default interval, these cover half a terabyte of heap.
constexpr std::uint32_t kMostBlocks = 1U << 20U;

struct Node {
  std::atomic<const void*> address;
  std::atomic<std::uint32_t> next;
  LiveBlock block;
};
static_assert(sizeof(Node) == store::kBytesPerLiveBlock);

constinit FutexLock lock;
/// Mapped one by one, since address space counts against the program's limits, and never unmapped. Node 0 is not used.
constexpr std::uint32_t kNodesPerChunk = 1024;
constinit std::array<std::atomic<Node*>, kMostBlocks / kNodesPerChunk> chunks{};
constinit std::uint32_t nodes_used = 0;
constinit std::uint32_t first_free = 0;
constinit std::atomic<std::uint64_t> removals = 0;

Node& node_at(std::uint32_t index) noexcept { return chunks[index / kNodesPerChunk][index % kNodesPerChunk]; }

std::uint32_t take_node() noexcept {
  if (const std::uint32_t reused = first_free) {
    first_free = node_at(reused).next;
    return reused;
  }
  if (nodes_used + 1 == kMostBlocks) return 0;
  if (std::atomic<Node*>& chunk = chunks[(nodes_used + 1) / kNodesPerChunk]; chunk == nullptr) {
    const long memory = raw_syscall(SYS_mmap, nullptr, kNodesPerChunk * sizeof(Node), PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory < 0) return 0;
    chunk = reinterpret_cast<Node*>(memory);
  }
  return ++nodes_used;
}

}  // namespace

bool is_likely_live(const void* block) noexcept {
  constexpr int kLongestChain = 128;
  // A removal can lead this walk onto another chain, so its "no" counts only if there was none meanwhile.
  const std::uint64_t before = removals;
  std::uint32_t index = live_bucket_of(block);
  for (int step = 0; index != 0; ++step, index = node_at(index).next) {
    if (node_at(index).address == block || step == kLongestChain) return true;
  }
  return before % 2 != 0 || removals != before;
}

bool add_live_block(const void* address, const LiveBlock& block) noexcept {
  const std::lock_guard held(lock);
  const std::uint32_t index = take_node();
  if (index == 0) return false;
  Node& node = node_at(index);
  node.address = address;
  node.block = block;
  node.next = live_bucket_of(address).load();
  live_bucket_of(address) = index;
  live_bytes[block.allocation_class] += block.weight;
  return true;
}

std::optional<LiveBlock> take_live_block(const void* address) noexcept {
  const std::lock_guard held(lock);
  for (std::atomic<std::uint32_t>* link = &live_bucket_of(address); *link != 0; link = &node_at(*link).next) {
    const std::uint32_t index = *link;
    if (node_at(index).address != address) continue;
    ++removals;
    *link = node_at(index).next.load();
    node_at(index).next = first_free;
    first_free = index;
    ++removals;
    live_bytes[node_at(index).block.allocation_class] -= node_at(index).block.weight;
    return node_at(index).block;
  }
  return std::nullopt;
}

void forget_live_blocks() noexcept {
  const std::lock_guard held(lock);
  has_older_blocks = true;
  for (auto& bytes : live_bytes) bytes = 0;
  if (nodes_used == 0) return;
  for (auto& bucket : live_buckets) bucket.store(0, std::memory_order_relaxed);
  nodes_used = first_free = 0;
}

void reset_live_blocks_after_fork() noexcept {
  lock.reset();
  removals = 0;
  forget_live_blocks();
}

}  // namespace stacktap::agent
