// The fields of each record come in the order that linux/perf_event.h gives.
#include "record/sources/outside/perf_records.h"

#include <sys/mman.h>

#include <cstring>

#include "core/arch/native/perf_registers.h"

namespace stacktap::perf {
namespace {

using Words = PerfRing::Record;

/// Each record but a sample ends in the thread, the time and the event's id.
constexpr std::size_t kTrailerWords = 3;

pid_t first_half(std::uint64_t word) { return static_cast<pid_t>(word); }
pid_t second_half(std::uint64_t word) { return static_cast<pid_t>(word >> 32U); }

Words take(Words& words, std::size_t count) {
  const Words taken = words.first(count);
  words = words.subspan(count);
  return taken;
}

std::string text_from(Words words, std::size_t first) {
  const auto* text = reinterpret_cast<const char*>(&words[first]);
  return {text, strnlen(text, (words.size() - first - kTrailerWords) * sizeof words[0])};
}

Sample parse_sample(const perf_event_header& header, Words words) {
  Sample sample{.id = take(words, 4)[1],
                .in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL};
  const Words chain = take(words, take(words, 1)[0]);
  const auto user = std::ranges::find(chain, std::uint64_t{PERF_CONTEXT_USER});
  if (user != chain.begin()) sample.kernel_frames = {chain.begin() + 1, user};  // After PERF_CONTEXT_KERNEL.
  if (user != chain.end()) sample.user_chain = {user + 1, chain.end()};
  const std::uint64_t abi = take(words, 1)[0];
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return sample;
  sample.is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
  sample.registers = registers_of_sample(take(words, unwind::Registers::kCount));
  const auto reserved = std::as_bytes(take(words, take(words, 1)[0] / sizeof words[0]));
  if (!reserved.empty()) sample.stack = reserved.first(words[0]);
  sample.fills_copy = sample.stack.size() == reserved.size();
  return sample;
}

proc::Mapping parse_mapping(Words words) {
  enum Field : std::uint8_t { kStart = 2, kSize, kOffset, kInode = 6, kProtection = 8, kPath };
  constexpr std::string_view kDeleted = " (deleted)";
  std::string path = text_from(words, kPath);
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  return {.start = words[kStart],
          .end = words[kStart] + words[kSize],
          .offset = words[kOffset],
          .readable = (words[kProtection] & PROT_READ) != 0,
          .writable = (words[kProtection] & PROT_WRITE) != 0,
          .executable = true,
          .inode = words[kInode],
          .path = path.starts_with("//") ? "" : path};
}

}  // namespace

perf_event_attr attributes_for(const Counter& counter, std::uint64_t period, std::uint32_t copy_size,
                               bool has_kernel_frames) {
  perf_event_attr attributes{.type = counter.type, .size = sizeof attributes, .config = counter.config};
  attributes.sample_period = period;
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                           PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kPerfRegisterMask;
  attributes.sample_stack_user = copy_size;
  attributes.exclude_hv = attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.exclude_callchain_kernel = has_kernel_frames ? 0 : 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

void announce_changes(perf_event_attr& attributes) {
  attributes.task = attributes.comm = attributes.comm_exec = attributes.mmap = attributes.mmap2 = 1;
}

std::uint64_t time_of(Words words) {
  return std::bit_cast<perf_event_header>(words[0]).type == PERF_RECORD_SAMPLE ? words[3] : words[words.size() - 2];
}

Record parse(Words words) {
  const auto header = std::bit_cast<perf_event_header>(words[0]);
  const std::uint64_t time = time_of(words);
  const auto of_thread = [&](std::uint64_t ids, auto what) {
    return Record{first_half(ids), second_half(ids), time, std::move(what)};
  };
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      return of_thread(words[2], parse_sample(header, words));
    case PERF_RECORD_MMAP2:
      return of_thread(words[1], parse_mapping(words));
    case PERF_RECORD_COMM:
      return of_thread(words[1], Naming{text_from(words, 2), (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0});
    case PERF_RECORD_FORK:
      return {first_half(words[1]), first_half(words[2]), time, Birth{second_half(words[1]), second_half(words[2])}};
    case PERF_RECORD_EXIT:
      return {first_half(words[1]), first_half(words[2]), time, Death{}};
    case PERF_RECORD_SWITCH:
      return of_thread(words[1], Switch{(header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                                        (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0});
    case PERF_RECORD_LOST:
      return {.time = time, .what = Loss{words[1], words[2]}};
    default:
      return {};
  }
}

}  // namespace stacktap::perf
