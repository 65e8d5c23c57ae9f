#include "agent/sample/java_frames.h"

#include "agent/glibc/dynamic_section.h"
#include "agent/glibc/modules.h"
#include "agent/sample/loaded_module.h"

namespace stacktap::agent {
namespace {

namespace hotspot = runtimes::hotspot;

constinit hotspot::Layout jvm_layout{};
constinit hotspot::SiteCache java_sites{};

enum class Search : std::uint8_t { open, under_way, found, found_unknown };
constinit std::atomic<Search> jvm_search = Search::open;
constinit std::atomic<std::uint64_t> next_jvm_search = 0;
constinit std::uint64_t pause_between_searches = 0;
constinit std::atomic<std::uint32_t> session_told_of_jvm = 0;

/// A JVM never gives up a page of its code cache, or its collector, so these are read freely. Any other page is probed,
/// once in a walk.
class JvmMemory final : public unwind::Memory {
 public:
  explicit JvmMemory(const hotspot::Layout* jvm) noexcept : jvm_(jvm) {}

  bool read(Address address, Address& value) override {
    if (address % unwind::kWord != 0 || !(is_permanent(address) || probe(address / kPage))) return false;
    value = __atomic_load_n(reinterpret_cast<const Address*>(address), __ATOMIC_RELAXED);
    return true;
  }

 private:
  [[nodiscard]] bool is_permanent(Address address) const noexcept {
    if (jvm_ == nullptr) return false;
    for (const hotspot::CodeHeap& heap : jvm_->heaps) {
      if (address - heap.start < heap.limit - heap.start) {
        return address < __atomic_load_n(reinterpret_cast<const Address*>(heap.end_at), __ATOMIC_ACQUIRE);
      }
    }
    return jvm_->collections_at != 0 && jvm_->collections_at - address < unwind::kWord;
  }

  [[gnu::noinline]] bool probe(Address page) noexcept {
    Address& known = readable_pages_[(page ^ page >> 4U ^ page >> 16U) % readable_pages_.size()];
    if (page == 0 || (known != page && !is_readable(page * kPage))) return false;
    known = page;
    return true;
  }

  const hotspot::Layout* jvm_;
  std::array<Address, 16> readable_pages_{};
};

class StoredFrames final : public hotspot::FrameSink {
 public:
  StoredFrames(const store::Store& store, unwind::FrameBuffer& frames) noexcept : store_(store), frames_(frames) {}

  store::Id intern_frame(const store::FunctionText& function, std::uint32_t line, bool inlined) override {
    return intern_named_location(store_, {intern_function(store_, key_of(function), function), line, inlined});
  }

  void add_frames(std::span<const store::Id> locations, Address /*sp*/) override {
    for (const store::Id location : locations) frames_.add(location);
  }

 private:
  const store::Store& store_;
  unwind::FrameBuffer& frames_;
};

/// The loader may be changing its list, so each link is read with care, and the answer is checked.
const link_map* find_jvm_library(unwind::Memory& memory) noexcept {
  constexpr int kMostModules = 4096;
  constexpr Address kLongestPath = 4096;
  hotspot::JvmReader reader(jvm_layout, memory);
  auto entry = reinterpret_cast<Address>(program_image.map);
  for (int i = 0; entry != 0 && i < kMostModules; ++i, entry = reader.word(entry + offsetof(link_map, l_next))) {
    const Address path = reader.word(entry + offsetof(link_map, l_name));
    Address name = path;
    for (Address at = path; at - path < kLongestPath && reader.byte(at) != 0; ++at) {
      if (reader.byte(at) == '/') name = at + 1;
    }
    if (reader.key_of_text(name) == hotspot::text_key(hotspot::kLibraryName)) {
      return find_module(reader.word(entry + offsetof(link_map, l_ld))).map;
    }
  }
  return nullptr;
}

[[gnu::noinline]] Search search_for_jvm() noexcept {
  JvmMemory memory(nullptr);
  const link_map* library = find_jvm_library(memory);
  if (library == nullptr) return Search::open;
  hotspot::Exports exports;
  for (std::size_t i = 0; i < exports.size(); ++i) {
    const Elf64_Sym* symbol = DynamicSection(*library).symbol(hotspot::kExportNames[i]);
    exports[i] = symbol != nullptr ? library->l_addr + symbol->st_value : 0;
  }
  const hotspot::Detection detection = read_layout(exports, memory, jvm_layout);
  if (detection == hotspot::Detection::starting) return Search::open;
  if (detection == hotspot::Detection::unknown) return Search::found_unknown;
  known_jvm.store(&jvm_layout, std::memory_order_release);
  return Search::found;
}

}  // namespace

bool look_for_jvm(const Session& session) noexcept {
  constexpr std::uint64_t kShortestPause = 1'000'000;
  constexpr std::uint64_t kLongestPause = 250'000'000;
  Search state = jvm_search.load(std::memory_order_acquire);
  if (state == Search::open && monotonic_now() >= next_jvm_search.load(std::memory_order_relaxed) &&
      jvm_search.compare_exchange_strong(state, Search::under_way)) {
    state = search_for_jvm();
    pause_between_searches = std::clamp(2 * pause_between_searches, kShortestPause, kLongestPause);
    next_jvm_search.store(monotonic_now() + pause_between_searches, std::memory_order_relaxed);
    jvm_search.store(state, std::memory_order_release);
  }
  if (state == Search::found_unknown && session_told_of_jvm.exchange(session.tag) != session.tag) {
    session.note(store::Notice::unknown_runtime, 0, name_of_jvm(jvm_layout).view());
  }
  return state != Search::under_way;
}

hotspot::WalkResult walk_java(const Session& session, const unwind::Registers& leaf, StackReader& stack,
                              unwind::FrameBuffer& frames, unwind::Frame& frame, bool interrupted) noexcept {
  JvmMemory memory(&jvm_layout);
  StoredFrames sink(session.store, frames);
  const StackReader::Window window = stack.window();
  const hotspot::Jvm jvm{jvm_layout, java_sites, session.tag, {window.from, window.from + window.size}};
  return hotspot::Walker(jvm, memory, stack, leaf, sink).run(frame, interrupted);
}

}  // namespace stacktap::agent
