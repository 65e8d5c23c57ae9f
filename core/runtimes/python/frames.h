// Follows a thread's Python frames from the leaf, in memory that may hold anything. It never allocates or waits.
#pragma once

#include "core/runtimes/python/objects.h"
#include "core/store/records.h"

namespace stacktap::runtimes::python {

/// Gives the frames in runs: those that one native frame of the interpreter evaluates.
///
/// | Version     | A run                          | Its native frame                       |
/// |-------------|--------------------------------|----------------------------------------|
/// | 3.9, 3.10   | one frame                      | the next one of `Build::evaluator`     |
/// | 3.11, 3.12  | up to the outer `_PyCFrame`'s  | the one that holds its `_PyCFrame`     |
/// | 3.13, 3.14  | up to an entry frame           | the one that holds that entry frame    |
template <Heap Memory>
class FrameChain {
 public:
  /// `innermost` is what a thread's state has at `Layout::thread_frame`.
  FrameChain(const Build& build, Memory& heap, Address innermost)
      : build_(build), at_(build.layout), heap_(heap), next_(innermost) {
    find_run();
  }

  [[nodiscard]] bool has_run() const noexcept { return count_ != 0; }

  /// An address inside the run's native frame; 0 up to 3.10.
  [[nodiscard]] Address anchor() const noexcept { return anchor_; }

  /// Calls `add(place)` for each frame of the run, and moves to the next run. Where a frame makes no sense, or `add`
  /// returns false, it calls `omit()`; but not for the leaf, which the thread may be building or freeing.
  template <class Add, class Omit>
  void take_run(Add add, Omit omit) {
    const Objects objects(build_, heap_);
    Address address = first_;
    for (; count_ != 0; --count_, is_at_leaf_ = false) {
      const Bytes frame = heap_.probed(address, build_.frame_size);
      if (frame == nullptr) return give_up();
      address = field(frame, at_.frame_previous);
      if (is_entry(frame)) continue;
      const auto place = objects.place_of(frame);
      if (place && (place->is_shim() || add(*place))) continue;
      loss_ = is_at_leaf_ ? store::Loss::runtime_in_transition : store::Loss::runtime_bad_frame;
      if (!is_at_leaf_) omit();
    }
    find_run();
  }

  /// Why frames are missing, if any are.
  [[nodiscard]] std::optional<store::Loss> loss() const noexcept { return loss_; }
  /// Whether it ended before the outermost frame.
  [[nodiscard]] bool is_broken() const noexcept { return is_broken_; }

 private:
  static constexpr std::uint32_t kMostSteps = 1U << 20U;
  static constexpr std::uint8_t kFirstOwnerOnNativeStack = 3;

  [[nodiscard]] bool is_entry(Bytes frame) const noexcept {
    return at_.frame_owner != Layout::kAbsent && frame[at_.frame_owner] >= kFirstOwnerOnNativeStack;
  }

  /// Null also for an address that closes a cycle, which Brent's method finds.
  [[gnu::always_inline]] Bytes visit(Address address, std::int32_t size) {
    if (address == mark_ || address % unwind::kWord != 0 || ++steps_ > kMostSteps) return nullptr;
    if ((steps_ & (steps_ - 1)) == 0) mark_ = address;
    return heap_.probed(address, size);
  }

  void give_up() noexcept {
    loss_ = is_at_leaf_ ? store::Loss::runtime_in_transition : store::Loss::runtime_bad_frame;
    is_broken_ = true;
    count_ = next_ = 0;
  }

  [[gnu::noinline]] void find_run() {
    while (count_ == 0 && next_ != 0) {
      const bool found = at_.cframe_frame != Layout::kAbsent ? find_run_of_cframe() : find_run_to_entry();
      if (!found) give_up();
    }
  }

  bool find_run_to_entry() {
    first_ = next_;
    for (;;) {
      const Address address = next_;
      const Bytes frame = visit(address, build_.frame_size);
      if (frame == nullptr) return false;
      next_ = field(frame, at_.frame_previous);
      if (is_entry(frame)) return anchor_ = address, true;
      ++count_;
      if (at_.frame_owner == Layout::kAbsent) return true;
    }
  }

  bool find_run_of_cframe() {
    const std::int32_t size = at_.cframe_previous + static_cast<std::int32_t>(unwind::kWord);
    anchor_ = next_;
    const Bytes own = visit(anchor_, size);
    if (own == nullptr) return false;
    next_ = field(own, at_.cframe_previous);
    if (next_ == 0) return true;  // The one in the thread's state, which has no frames.
    const Bytes outer = heap_.probed(next_, size);
    if (outer == nullptr) return false;
    const Address end = field(outer, at_.cframe_frame);
    first_ = field(own, at_.cframe_frame);
    for (Address address = first_; address != end; ++count_) {
      const Bytes frame = visit(address, build_.frame_size);
      if (frame == nullptr) return drop_unlinked_run();
      address = field(frame, at_.frame_previous);
    }
    return true;
  }

  /// The interpreter publishes a `_PyCFrame` before it fills it.
  bool drop_unlinked_run() noexcept {
    if (!is_at_leaf_) return false;
    loss_ = store::Loss::runtime_in_transition;
    is_at_leaf_ = false;
    mark_ = count_ = 0;
    return true;
  }

  const Build& build_;
  const Layout& at_;
  Memory& heap_;
  Address next_;  ///< Where the search for the next run starts.
  Address first_ = 0;
  Address anchor_ = 0;
  Address mark_ = 0;
  std::uint32_t count_ = 0;
  std::uint32_t steps_ = 0;
  std::optional<store::Loss> loss_;
  bool is_at_leaf_ = true;
  bool is_broken_ = false;
};

}  // namespace stacktap::runtimes::python
