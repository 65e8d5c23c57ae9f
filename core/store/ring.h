// A ring of records with many writers and one reader, whose oldest records may go.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>

namespace stacktap::store {

template <class Record>
class Ring {
  using Words = std::array<std::uint64_t, sizeof(Record) / sizeof(std::uint64_t)>;

 public:
  struct Cell {
    std::atomic<std::uint64_t> stamp;  ///< The record's position plus one; 0 while it is written.
    std::array<std::atomic<std::uint64_t>, Words{}.size()> words;
  };
  struct alignas(64) Head {
    std::atomic<std::uint64_t> written;
  };
  /// The reader's private place in the ring.
  struct Cursor {
    std::uint64_t next = 0;
    std::uint64_t overdue = 0;  ///< Records before this were begun before the previous drain.
  };

  Ring() = default;
  /// The size of `cells` is a power of two.
  Ring(Head& head, std::span<Cell> cells) noexcept : head_(&head), cells_(cells) {}

  /// Async-signal-safe: never waits, and overwrites the oldest record when the ring is full.
  void push(const Record& record) const noexcept {
    const std::uint64_t position = head_->written.fetch_add(1, std::memory_order_relaxed);
    Cell& cell = cells_[position & (cells_.size() - 1)];
    const auto words = std::bit_cast<Words>(record);
    cell.stamp.store(0, std::memory_order_relaxed);
    for (std::size_t i = 0; i < words.size(); ++i) cell.words[i].store(words[i], std::memory_order_release);
    cell.stamp.store(position + 1, std::memory_order_release);
  }

  /// How many records were ever pushed.
  [[nodiscard]] std::uint64_t written() const noexcept { return head_->written.load(std::memory_order_relaxed); }

  /// Calls `take(record)` for each whole record since the last call. An unfinished record is waited for until the
  /// next call and no longer, since its writer may be dead.
  template <class Take>
  void drain(Cursor& cursor, Take take) const {
    const std::uint64_t end = head_->written.load(std::memory_order_acquire);
    if (end - cursor.next > cells_.size()) cursor.next = end - cells_.size();
    for (; cursor.next != end; ++cursor.next) {
      const Cell& cell = cells_[cursor.next & (cells_.size() - 1)];
      const std::uint64_t stamp = cell.stamp.load(std::memory_order_acquire);
      if (stamp <= cursor.next && cursor.next >= cursor.overdue) break;
      if (stamp != cursor.next + 1) continue;
      Words words;
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = cell.words[i].load(std::memory_order_acquire);
      if (cell.stamp.load(std::memory_order_relaxed) == stamp) take(std::bit_cast<Record>(words));
    }
    cursor.overdue = end;
  }

 private:
  Head* head_ = nullptr;
  std::span<Cell> cells_;
};

}  // namespace stacktap::store
