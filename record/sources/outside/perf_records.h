// What the outside sampler asks of a perf event, and the records that it gets for that.
#pragma once

#include <optional>
#include <variant>

#include "core/arch/native/registers.h"
#include "core/options/events.h"
#include "record/system/perf_ring.h"
#include "record/system/procfs.h"

namespace stacktap::perf {

/// Its spans point into the ring.
struct Sample {
  std::uint64_t id = 0;  ///< Of the event that was opened, also where a thread has inherited it.
  bool in_kernel = false;
  bool is_32_bit = false;
  std::span<const std::uint64_t> kernel_frames;  ///< Leaf first.
  std::span<const std::uint64_t> user_chain;     ///< What the kernel found by following frame pointers.
  std::optional<unwind::Registers> registers;    ///< The user's. A thread that is ending may have none.
  std::span<const std::byte> stack;
  bool fills_copy = false;  ///< Whether the stack may go on.
};

struct Birth {
  pid_t parent = 0;
  pid_t parent_thread = 0;
};
struct Death {};
struct Naming {
  std::string name;
  bool is_exec = false;
};
struct Switch {
  bool is_out = false;
  bool is_preempted = false;  ///< It left its CPU though it could have run on.
};
struct Loss {
  std::uint64_t id = 0;
  std::uint64_t count = 0;
};

struct Record {
  pid_t pid = 0;
  pid_t tid = 0;
  std::uint64_t time = 0;
  std::variant<std::monostate, Sample, Birth, Death, Naming, proc::Mapping, Loss, Switch> what;
};

/// For an event whose samples hold `copy_size` bytes of the stack, and the kernel's frames if `has_kernel_frames`.
[[nodiscard]] perf_event_attr attributes_for(const Counter& counter, std::uint64_t period, std::uint32_t copy_size,
                                             bool has_kernel_frames);

/// Has the event also announce threads, processes, programs and executable mappings.
void announce_changes(perf_event_attr& attributes);

/// `words` are the kernel's, from an event with those attributes.
[[nodiscard]] std::uint64_t time_of(PerfRing::Record words);
[[nodiscard]] Record parse(PerfRing::Record words);

}  // namespace stacktap::perf
