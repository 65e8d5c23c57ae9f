#include "report/recording/recording_heap.h"

#include <algorithm>
#include <protozero/pbf_builder.hpp>

#include "report/recording/pprof_reader.h"

namespace stacktap::report {
namespace {

/// docs/recording-format.md has the types.
enum class HeapField : std::uint32_t {
  has_older_blocks = 1,
  place,
  born,
  life,
  samples,
  bytes,
  time,
  resident,
  mapped
};

/// Over thirty years, in ticks. Sums of such times do not overflow.
constexpr std::uint64_t kMostHeapTicks = (std::uint64_t{1} << 60U) / schema::kNanosecondsPerTick;
constexpr auto kHeapTick = static_cast<std::int64_t>(schema::kNanosecondsPerTick);

std::int64_t heap_time(std::uint64_t ticks) {
  if (ticks > kMostHeapTicks) damaged("its numbers overflow");
  return static_cast<std::int64_t>(ticks) * kHeapTick;
}

}  // namespace

std::string encode_heap(const HeapHistory& heap) {
  std::string bytes;
  protozero::pbf_builder<HeapField> message(bytes);
  message.add_bool(HeapField::has_older_blocks, heap.has_older_blocks);
  const auto column = [&](HeapField field, const auto& rows, auto value_of) {
    protozero::packed_field_uint64 values(message, static_cast<protozero::pbf_tag_type>(field));
    for (const auto& row : rows) values.add_element(value_of(row));
  };
  column(HeapField::place, heap.lifetimes, [](const Lifetime& row) { return row.place; });
  column(HeapField::born, heap.lifetimes,
         [](const Lifetime& row) { return protozero::encode_zigzag64(row.born / kHeapTick); });
  column(HeapField::life, heap.lifetimes, [](const Lifetime& row) {
    return row.freed == Lifetime::kNotFreed ? 0
                                            : std::max<std::int64_t>(row.freed / kHeapTick - row.born / kHeapTick, 1);
  });
  column(HeapField::samples, heap.lifetimes, [](const Lifetime& row) { return row.samples; });
  column(HeapField::bytes, heap.lifetimes, [](const Lifetime& row) { return row.bytes; });
  column(HeapField::time, heap.memory, [](const MemoryReading& row) { return row.time / schema::kNanosecondsPerTick; });
  column(HeapField::resident, heap.memory, [](const MemoryReading& row) { return row.resident; });
  column(HeapField::mapped, heap.memory, [](const MemoryReading& row) { return row.mapped; });
  return bytes;
}

void decode_heap(std::string_view bytes, Run& run, std::uint64_t& sum) {
  const Message<HeapField> message(bytes);
  HeapHistory& heap = run.heap;
  heap.recorded = true;
  heap.has_older_blocks = message.number(HeapField::has_older_blocks) != 0;
  const std::int64_t end = heap_time(run.duration / schema::kNanosecondsPerTick);

  std::string_view births = message.bytes(HeapField::born);
  std::string_view lives = message.bytes(HeapField::life);
  std::string_view samples = message.bytes(HeapField::samples);
  std::string_view weights = message.bytes(HeapField::bytes);
  for (std::string_view places = message.bytes(HeapField::place); !places.empty();) {
    Lifetime lifetime{.place = checked_index(take_number(places), heap.places.size(), "place of allocation")};
    const std::uint64_t birth = take_number(births);
    lifetime.born = birth % 2 == 0 ? std::min(heap_time(birth / 2), end) : -heap_time(birth / 2 + 1);
    if (const std::uint64_t life = take_number(lives)) lifetime.freed = std::min(lifetime.born + heap_time(life), end);
    lifetime.samples = std::max<std::uint64_t>(take_number(samples), 1);
    lifetime.bytes = take_number(weights);
    sum = checked_sum(checked_sum(sum, lifetime.samples), lifetime.bytes);
    heap.lifetimes.push_back(lifetime);
  }

  std::string_view resident = message.bytes(HeapField::resident);
  std::string_view mapped = message.bytes(HeapField::mapped);
  for (std::string_view times = message.bytes(HeapField::time); !times.empty();) {
    const auto time = static_cast<std::uint64_t>(std::min(heap_time(take_number(times)), end));
    if (!heap.memory.empty() && time < heap.memory.back().time) damaged("its readings of memory are out of order");
    heap.memory.push_back({time, checked_sum(0, take_number(resident)), checked_sum(0, take_number(mapped))});
  }
}

}  // namespace stacktap::report
