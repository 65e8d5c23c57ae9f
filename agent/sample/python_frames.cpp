#include "agent/sample/python_frames.h"

#include "core/store/named_frames.h"

namespace stacktap::agent {
namespace {

using runtimes::python::field;
using runtimes::python::Text;

/// From a hash of a place's content to its location. An address is no key, since the next code object of the same size
/// gets it, and so do its strings. Each word holds the location, and its part of the key, so none can be torn.
class PlaceCache {
 public:
  [[nodiscard]] store::Id find(std::uint64_t key) const noexcept {
    const std::uint64_t entry = entries_[key % kEntries].load(std::memory_order_acquire);
    return (entry ^ key) >> kLocationBits == 0 ? static_cast<store::Id>(entry & kLocationMask) : store::kNoId;
  }
  void insert(std::uint64_t key, store::Id location) noexcept {
    if (location > kLocationMask) return;
    entries_[key % kEntries].store((key & ~kLocationMask) | location, std::memory_order_release);
  }

 private:
  static constexpr std::size_t kEntries = 1U << 15U;
  static constexpr unsigned kLocationBits = 20;
  static constexpr std::uint64_t kLocationMask = (1U << kLocationBits) - 1;
  std::array<std::atomic<std::uint64_t>, kEntries> entries_;
};
constinit PlaceCache python_places{};

[[gnu::always_inline]] inline std::uint64_t hash_of(const Text& text) noexcept {
  const auto size = std::ssize(text.bytes);
  std::uint64_t hash = store::mix(store::kHashMultiplier, text.length);
  for (std::ptrdiff_t at = 0; at + 8 < size; at += 8) hash = store::mix(hash, field(text.bytes.data(), at));
  return store::mix(hash, field(text.bytes.data(), size - 8));
}

unwind::CodeRange stack_above(const ThreadState& thread, Address sp) noexcept {
  return sp >= thread.stack_low && sp < thread.stack_top ? unwind::CodeRange{sp, thread.stack_top}
                                                         : unwind::CodeRange();
}

}  // namespace

PythonFrames::PythonFrames(LoadedPython& python, const ThreadState& thread, const Session& session, Address sp,
                           unwind::FrameBuffer& frames, unsigned idle_evaluators) noexcept
    : python_(python),
      session_(session),
      frames_(frames),
      has_own_tls_(thread.has_own_tls),
      idle_evaluators_(idle_evaluators),
      heap_(stack_above(thread, sp)) {}

void PythonFrames::start() noexcept {
  const Address state = has_own_tls_ ? own_python_state(python_, heap_) : 0;
  const Address innermost =
      state != 0 ? runtimes::python::value_at(heap_, state + python_.build.layout.thread_frame) : 0;
  chain_.emplace(python_.build, heap_, innermost);
}

[[gnu::noinline]] store::Id PythonFrames::intern(const Place& place) noexcept {
  const runtimes::python::Objects objects(python_.build, heap_);
  std::array<char, store::kMostFunctionText> name;
  std::array<char, store::kMostFunctionText> file;
  const store::FunctionText text{Language::python, Origin::unknown, objects.string(place.name).to_utf8(name),
                                 objects.string(place.file).to_utf8(file), place.first_line};
  const store::Id function = intern_function(session_.store, key_of(text), text);
  return intern_named_location(session_.store, {function, objects.line_of(place)});
}

[[gnu::always_inline]] inline store::Id PythonFrames::location_of(const Place& place) noexcept {
  // With the name, the file and the first line, this much tells the lines of two code objects apart.
  constexpr std::size_t kLineBytesHashed = 64;
  const runtimes::python::Objects objects(python_.build, heap_);
  const bool is_other_file = place.file != hashed_.file || file_hash_ == 0;
  if (is_other_file) {
    const Text file = objects.string(place.file);
    if (!file) return store::kNoId;
    file_hash_ = store::mix(hash_of(file), session_.tag);
  }
  if (is_other_file || place.name != hashed_.name || place.lines != hashed_.lines) {
    const Text name = objects.string(place.name);
    const Text lines = objects.bytes(place.lines, kLineBytesHashed);
    if (!name || !lines) return file_hash_ = store::kNoId;
    code_hash_ = store::mix(store::mix(file_hash_, hash_of(name)), hash_of(lines));
    hashed_ = place;
  }
  const std::uint64_t key =
      store::mix(store::mix(code_hash_, std::uint64_t{place.first_line} << 32U | place.offset), 0);
  store::Id location = python_places.find(key);
  if (location == store::kNoId) python_places.insert(key, location = intern(place));
  return location;
}

void PythonFrames::add_run() noexcept {
  const auto add = [this](const Place& place) {
    const store::Id location = location_of(place);
    if (location != store::kNoId) frames_.add(location);
    return location != store::kNoId;
  };
  chain_->take_run(add, [this] { frames_.add(store::kFramesOmitted); });
}

void PythonFrames::leave_interpreter_frame(Address caller_sp) noexcept {
  const bool is_by_evaluator = python_.build.evaluator[0].start != 0;
  if (is_by_evaluator && !python_.build.evaluates(latest_address_)) return;
  if (is_by_evaluator && idle_evaluators_ != 0) return void(--idle_evaluators_);
  if (!chain_) start();
  if (!chain_->has_run()) return void(spare_evaluators_ += is_by_evaluator ? 1 : 0);
  if (!is_by_evaluator && (chain_->anchor() < latest_sp_ || chain_->anchor() >= caller_sp)) return;
  const store::Id evaluator = frames_.take_back();
  add_run();
  frames_.add(evaluator);
}

bool PythonFrames::finish(bool rooted) noexcept {
  if (!chain_ && rooted) return true;
  // The module may have been closed, unless a frame of it was met.
  if (!chain_ && !is_readable(python_.build.runtime + python_.build.layout.runtime_finalizing)) return false;
  if (!chain_) start();
  const bool are_all_placed = !chain_->has_run();
  while (chain_->has_run()) add_run();
  return rooted && are_all_placed && !chain_->is_broken();
}

}  // namespace stacktap::agent
