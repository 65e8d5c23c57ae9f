// The plain data in the store. Zeroed memory is a valid, empty value of every type here.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "core/base/language.h"
#include "core/options/plan.h"
#include "core/store/intern_table.h"
#include "core/store/slot_bitmap.h"

namespace stacktap::store {

using Name = std::array<char, 16>;  ///< As the kernel keeps a thread's name.

/// Written as a process exits. The counts are for its whole life.
struct ExitRecord {
  std::atomic<std::uint64_t> time;  ///< CLOCK_MONOTONIC. Set last: 0 until the record is whole.
  std::uint64_t user_time;
  std::uint64_t system_time;
  std::uint64_t voluntary_switches;
  std::uint64_t involuntary_switches;
  std::uint64_t minor_faults;
  std::uint64_t major_faults;
  std::uint64_t queued;  ///< One more than the last thread's nanoseconds on a run queue; 0 if unknown.
  std::uint64_t io_operations;
  std::uint64_t io_bytes;
  std::uint64_t disk_bytes;
  std::uint8_t has_io;
  std::uint8_t has_code;
  std::uint8_t code;
  std::uint8_t had_one_thread;
};

/// One program image in one process. Ids repeat, so a pid alone does not name it.
struct ProcessRecord {
  std::atomic<std::int32_t> pid;        ///< In the process's own namespace. Set last: 0 until the record is whole.
  std::atomic<std::uint32_t> replaced;  ///< Nonzero from just before an `exec`. See exec_lock.h.
  std::uint64_t pid_namespace;          ///< Inode number; 0 if the process has no /proc.
  std::uint64_t cpu_at_start;           ///< The process's CPU clock when this image began to be measured.
  std::atomic<std::uint64_t> cpu_at_end;
  std::atomic<std::int64_t> cpu_carried;  ///< CPU time handed to a tail pool, less CPU time taken from one.
  Name name;
  std::uint64_t start_time;            ///< CLOCK_MONOTONIC.
  std::int32_t parent;                 ///< Its pid in the same namespace, or 0.
  std::atomic<std::uint32_t> watched;  ///< A futex. Nonzero once the recorder has set the breakpoints of `--span`.
  std::atomic<std::uint64_t> undebugged_at;  ///< For `trace`: when the recorder saw no debugger on it; 0 if it saw one.
  ExitRecord exit;
};

/// A thread that has samples.
struct ThreadRecord {
  Id process;
  std::int32_t tid;
  Name name;
};

/// A thread's perf events: each counter at its place in `Plan::asked`, and then one or two clocks.
inline constexpr std::size_t kClockSource = kMostEventsAtOnce;
inline constexpr std::size_t kPerfSources = kClockSource + 2;

/// In place of the start of a wait that a signal handler has jumped in. If the handler returns after all, the agent
/// charges the rest of the wait when that ends.
inline constexpr std::uint64_t kWaitWasLeft = 1;

/// Where the agent and the recorder meet about one living thread.
struct alignas(64) ThreadSlot {
  // Written by the agent.
  std::atomic<std::uint64_t> owner;          ///< `process << 32 | tid`; 0 while the slot is being set up or given back.
  std::atomic<std::int32_t> signal;          ///< What the thread can take from a perf event now; 0 for nothing.
  std::atomic<std::uint32_t> ticks;          ///< Timer signals handled.
  std::atomic<std::uint64_t> waiting_since;  ///< For a lock, on CLOCK_MONOTONIC; 0 if it is not waiting.
  std::atomic<std::uint64_t> waiting_total;  ///< `part << 32 | total`: what that wait will be charged to.
  std::atomic<std::uint32_t> write_sections;  ///< Goes up at each end of a WriteSection, so it is odd inside one.
  // Written by the recorder.
  std::atomic<std::uint64_t> seen_owner;   ///< `owner`, once the recorder has opened what it can for that thread.
  std::atomic<std::int32_t> perf_signal;   ///< What perf events send to the thread now; 0 for nothing.
  std::atomic<std::uint64_t> perf_period;  ///< What a sample of the clocks stands for; 0 unless they run.
  std::array<std::atomic<std::int32_t>, kPerfSources> perf_fds;  ///< The `si_fd` of each. They stay after it is closed.
  // Written by both.
  std::atomic<std::uint32_t> ticks_suffice;  ///< The agent sets it when a TickAudit passes. Either side may clear it.
};

enum class ModuleKind : std::uint8_t { elf, generated };

/// Unwind rules that a module's memory does not lead to. A walk asks for them, and the recorder reads them from files.
struct FileRules {
  enum class State : std::uint32_t { not_needed, wanted, answered };
  std::atomic<State> state;
  std::uint32_t offset;  ///< In `Store::file_rules`.
  std::uint32_t size;    ///< 0 if there are none.
};

struct ModuleRecord {
  std::uint64_t key;
  Id next;
  Id process;           ///< A process that had it mapped.
  std::uint64_t start;  ///< An address in it, in that process.
  std::atomic<std::uint8_t> whole;
  ModuleKind kind;
  std::uint8_t build_id_size;
  std::array<std::uint8_t, 32> build_id;
  std::array<char, 952> path;  ///< Empty for the main program when its path could not be read.
  FileRules file_rules;
};

/// The key is the whole record.
struct LocationRecord {
  static constexpr unsigned kAddressBits = 48;
  static constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kAddressBits) - 1;
  std::uint64_t key;  ///< `module << kAddressBits | address`.
  Id next;
};

/// A function that a runtime has named. `named_frames.h` reads and writes these two.
struct FunctionRecord {
  std::uint64_t key;
  Id next;
  std::uint32_t text;  ///< Where its name is in `Store::function_text`. Its file follows.
  std::uint32_t first_line;
  std::uint16_t name_size;
  std::uint16_t file_size;
  Language language;
  Origin origin;
};

struct ThreadNameRecord {
  std::uint64_t key;
  Id next;
  std::array<char, 116> text;
};

/// Location ids of the frames that stand for no code. They lie above every table's capacity.
enum MarkerLocation : Id {
  kTruncated = 0xffffff00,
  kFramesOmitted,
  kTableFull,
  kSignalBlocked,
  kNoAccess,
  kPaused,
  kKernel
};

/// A run of frames. A stack is cut into such runs from its root, so only its innermost node can have room left.
struct alignas(64) NodeRecord {
  static constexpr std::size_t kFrames = 12;
  std::uint64_t key;  ///< Hash of the locations from the root to the end of this run.
  Id next;
  Id parent;
  std::array<Id, kFrames> locations;  ///< Leaf first. The rest are kNoId.

  [[nodiscard]] constexpr std::span<const Id> frames() const noexcept {
    return {locations.begin(), std::ranges::find(locations, kNoId)};
  }
};

inline constexpr std::size_t kLabelSets = 1U << 14U;

/// The labels that a program has put on a thread.
struct LabelRecord {
  std::uint64_t key;  ///< Hash of the text.
  Id next;
  std::array<char, 244> text;  ///< Keys and values by turns, each ending in a null. An empty key ends the list.
};

struct Amount {
  std::atomic<std::uint64_t> samples;
  std::atomic<std::uint64_t> weight;
  std::atomic<std::uint64_t> objects;  ///< For `alloc`: how many blocks the weight stands for.
};

/// What a sample is charged to.
struct Account {
  Id stack;
  Id thread;
  Event event;
  std::uint8_t cut_short;  ///< Nonzero if the table had no room for the frames below `stack`.
  Id labels;
  std::uint64_t tag;  ///< Qualifies the sample, in a way that `tags.h` gives for each event.
};

/// A cache line each, so that threads never write to the same one. Whoever goes through the table by id reads the
/// amount first: while that is 0, the rest may still be being written.
struct alignas(64) TotalRecord {
  std::uint64_t key;
  Id next;
  Account account;
  Amount amount;
};

inline constexpr std::uint32_t kNoCpu = 0xffffffff;

struct TimelineRecord {
  std::uint64_t time;  ///< CLOCK_MONOTONIC.
  std::uint64_t weight;
  Id total : 31;
  Id half : 1;  ///< Of the store, which holds the total.
  std::uint32_t cpu;
};

/// A span of the C API that has ended.
struct SpanRecord {
  std::uint64_t start;  ///< CLOCK_MONOTONIC.
  std::uint64_t end;
  Id process : 18;
  Id name : 14;      ///< The LabelRecord that has it as its text; kNoId if there was no room.
  std::int32_t tid;  ///< 0 if it began in another thread.
};
inline constexpr std::uint32_t kSpanRings = 16;

inline constexpr std::uint32_t kBranchesInTrace = 32;

/// A sample of `trace`, which is in no total, and the way that its thread went next.
struct TraceRecord {
  Account account;
  std::uint64_t time;
  std::uint64_t weight;
  std::uint64_t cpu_time;  ///< What tracing took.
  std::uint32_t cpu;
  std::uint16_t part;       ///< The low bits of the one that holds the stack.
  std::uint16_t stretches;  ///< 0 if there is no trace.
  /// The first and the last location of each, as in `report::Stretch`.
  std::array<std::array<Id, 2>, kBranchesInTrace + 1> path;
};

/// With `--live`: a sampled block was allocated, or freed.
struct BlockRecord {
  std::uint64_t born;   ///< CLOCK_MONOTONIC.
  std::uint64_t freed;  ///< 0 when it is allocated.
  std::uint64_t address;
  std::uint64_t weight;     ///< What was allocated, or freed.
  std::uint64_t stack_key;  ///< Names the stack in any part.
  Id process;
  std::int32_t tid;  ///< Of the thread that allocated it.
  std::uint32_t unused;
  Id labels : 30;
  Id cut_short : 1;
  Id has_older_blocks : 1;  ///< Its process had a heap before it was watched.
};

/// What the agent takes of the target's memory for each sampled block that is live.
inline constexpr std::size_t kBytesPerLiveBlock = 88;

enum class Loss : std::uint8_t {
  table_full,
  thread_unknown,
  stack_unknown,
  unwinder_busy,
  live_unknown,
  ring_full,
  deeper_than_copy,
  runtime_in_transition,
  runtime_bad_frame,
  runtime_moved_on,
  trace_signal_in_use,
  trace_debugged,
  trace_unsafe,
  kinds
};

enum class Notice : std::uint32_t {
  no_timer,        ///< `value` is the errno.
  no_thread_room,  ///< No memory or slot for a thread's state.
  seccomp,         ///< `value` is a system call that the program's new filter forbids.
  child_static,    ///< For these, `text` is the program.
  child_privileged,
  child_foreign,
  child_no_library,
  child_seccomp,
  child_no_store,
  child_cut_off,
  child_traced,
  traced,              ///< The process asked its parent to trace it.
  locked_memory,       ///< Its `mlockall` had no room for the store.
  built_in_allocator,  ///< For these three, `text` is `function/module`, and `value` is 1 if the function frees.
  address_taken,
  calls_not_hooked,
  child_old_glibc,
  child_too_long,
  io_uring,  ///< A thread waits in `io_uring_enter`, so its time in the kernel is not sampled.
  /// `text` is its name, with its version if that is known.
  unknown_runtime,
};

struct LogRecord {
  Notice notice;
  Id process;
  std::int64_t value;
  std::array<char, 104> text;
};

inline constexpr std::uint32_t kThreadSlots = 1U << 16U;
inline constexpr std::size_t kTailPools = 64;
using Secret = std::array<std::uint64_t, 2>;

/// What the store's maker decides. Each side copies it once and trusts only its copy.
struct Settings {
  std::uint64_t magic;
  Secret secret;
  Plan plan;
  std::uint64_t tick;        ///< The kernel's, in nanoseconds.
  std::uint64_t start_time;  ///< CLOCK_MONOTONIC.
  std::uint32_t timeline_rings;
  std::int32_t root_pid;  ///< With its namespace, gives an address at which the recorder always listens.
  std::uint64_t root_pid_namespace;
  bool root_waits_for_file;  ///< At its exit, the root waits for the report.
};

enum class FileState : std::uint32_t { pending, wanted, written };

/// There are two sets of the tables that grow with stacks and threads. Samples go to one while the recorder reads and
/// clears the other.
struct alignas(64) HalfHeader {
  std::atomic<Id> threads_taken;
  std::atomic<Id> nodes_taken;
  std::atomic<Id> totals_taken;
  std::atomic<std::uint64_t> earlier_samples;                    ///< Of the period, in the parts before this one.
  alignas(64) std::array<Amount, kEvents.size()> without_stack;  ///< Where samples go when all else is full.
  std::array<std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Loss::kinds)>, kEvents.size()> losses;
};

struct Header {
  Settings settings;

  // Read by every sample, and hardly ever written.
  alignas(64) std::atomic<std::uint32_t> stopped;
  std::atomic<std::uint32_t> part;
  std::atomic<std::uint32_t> paused;
  std::atomic<std::uint32_t> recorder_futex;  ///< A robust futex: the kernel marks it when the recorder dies.
  std::atomic<std::int32_t> recorder_pid;     ///< With `recorder_fd`, where the store is under /proc.
  std::atomic<std::int32_t> recorder_fd;
  std::atomic<FileState> file;  ///< A futex.

  alignas(64) std::atomic<Id> processes_taken;
  std::atomic<std::int32_t> children_expected;  ///< Started, and not among the processes yet.
  std::atomic<Id> modules_taken;
  std::atomic<Id> locations_taken;
  std::atomic<Id> labels_taken;
  std::atomic<Id> functions_taken;
  std::atomic<Id> thread_names_taken;
  std::atomic<std::uint64_t> function_text_taken;
  std::array<HalfHeader, 2> halves;
  /// CPU time that ended threads used after their last sample, waiting for the first sample of a thread like them.
  std::array<std::atomic<std::uint64_t>, kTailPools> tail_pools;
  SlotBitmap<kThreadSlots> used_slots;
};

static_assert(sizeof(ProcessRecord) == 176 && sizeof(ThreadRecord) == 24 && sizeof(ThreadSlot) == 128);
static_assert(sizeof(ModuleRecord) == 1024 && sizeof(LocationRecord) == 16 && sizeof(NodeRecord) == 64);
static_assert(sizeof(TotalRecord) == 64 && sizeof(LabelRecord) == 256 && sizeof(TimelineRecord) == 24 &&
              sizeof(LogRecord) == 120);
static_assert(sizeof(FunctionRecord) == 32 && sizeof(ThreadNameRecord) == 128);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace stacktap::store
