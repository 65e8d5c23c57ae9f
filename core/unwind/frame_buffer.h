// Collects a walk's locations in a fixed array.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/store/records.h"

namespace stacktap::unwind {

/// Deeper stacks keep half of this at each end.
inline constexpr std::size_t kMostFramesKept = 2048;

class FrameBuffer {
 public:
  using Storage = std::array<store::Id, kMostFramesKept + 1>;

  explicit FrameBuffer(Storage& storage) noexcept : frames_(storage) {}

  /// Past the limit, the second half is a ring that ends up with the frames nearest the root.
  void add(store::Id location) noexcept {
    frames_[depth_ < kMostFramesKept ? depth_ : kHalf + depth_ % kHalf] = location;
    ++depth_;
  }

  /// Takes back the latest frame, so that others can go before it. There must be one.
  [[nodiscard]] store::Id take_back() noexcept {
    --depth_;
    return frames_[depth_ < kMostFramesKept ? depth_ : kHalf + depth_ % kHalf];
  }

  /// For adding many at once: write to the start of the room, and then say how many.
  [[nodiscard]] std::span<store::Id> room() const noexcept {
    return std::span(frames_).first(kMostFramesKept).subspan(std::min(depth_, kMostFramesKept));
  }
  void filled(std::size_t count) noexcept { depth_ += count; }

  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }

  /// The stack, leaf first, with its marks. Call it once.
  [[nodiscard]] std::span<const store::Id> finish(bool rooted) noexcept {
    std::size_t size = std::min(depth_, kMostFramesKept);
    if (depth_ > kMostFramesKept) {
      const auto ring = std::span(frames_).subspan(kHalf, kHalf);
      std::ranges::reverse(ring.first(depth_ % kHalf));
      std::ranges::reverse(ring.subspan(depth_ % kHalf));
      std::ranges::reverse(ring);
      ring.front() = store::kFramesOmitted;
    }
    if (!rooted) frames_[size++] = store::kTruncated;
    return {frames_.data(), size};
  }

 private:
  static constexpr std::size_t kHalf = kMostFramesKept / 2;
  Storage& frames_;
  std::size_t depth_ = 0;
};

}  // namespace stacktap::unwind
