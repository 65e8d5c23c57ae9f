#include "core/runtimes/python/build.h"

#include <algorithm>

#include "core/arch/native/code_patterns.h"
#include "core/unwind/memory_reader.h"

namespace stacktap::runtimes::python {
namespace {

constexpr std::uint8_t kOldest = 9;
constexpr std::uint8_t kFirstToPublish = 13;
constexpr std::uint8_t kNewest = 14;

// clang-format off
/// From 3.13 on, only what the runtime does not publish.
constexpr std::array<Layout, kNewest - kOldest + 1> kLayouts{{
    {.string_ascii_text = 48, .string_other_text = 72, .type_cached_keys = 864,
     .runtime_finalizing = 16, .runtime_interpreters = 32, .runtime_gil = 352,
     .interpreter_modules = 856, .interpreter_threads = 8, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
     .code_file = 104, .code_first_line = 40, .code_lines = 120, .code_name = 112},
    {.string_ascii_text = 48, .string_other_text = 72, .type_cached_keys = 872,
     .runtime_finalizing = 16, .runtime_interpreters = 32, .runtime_gil = 352,
     .interpreter_modules = 856, .interpreter_threads = 8, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
     .code_file = 104, .code_first_line = 40, .code_lines = 120, .code_name = 112},
    {.string_ascii_text = 48, .string_other_text = 72, .type_cached_keys = 872,
     .runtime_finalizing = 24, .runtime_interpreters = 40, .runtime_gil = 360,
     .interpreter_modules = 888, .interpreter_threads = 16, .thread_id = 152, .thread_frame = 56,
     .cframe_frame = 8, .cframe_previous = 16, .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
     .code_file = 112, .code_first_line = 72, .code_lines = 136, .code_name = 128, .code_instructions = 184},
    {.string_ascii_text = 40, .string_other_text = 56, .type_cached_keys = 880,
     .runtime_finalizing = 24, .runtime_interpreters = 40, .interpreter_gil = 384,
     .interpreter_modules = 944, .interpreter_threads = 72, .thread_id = 136, .thread_frame = 56,
     .cframe_frame = 0, .cframe_previous = 8, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
     .code_file = 112, .code_first_line = 68, .code_lines = 136, .code_name = 128, .code_instructions = 192},
    {.string_ascii_text = 40, .string_other_text = 56, .type_cached_keys = 880},
    {.string_ascii_text = 40, .string_other_text = 56, .type_cached_keys = 880},
}};
// clang-format on

/// A field of `_Py_DebugOffsets`, with which the runtime begins.
struct Published {
  std::int32_t Layout::*field;
  std::array<std::uint8_t, kNewest - kFirstToPublish + 1> word;  ///< By version; 0 where it has none.
};
constexpr auto kPublished = std::to_array<Published>({
    {&Layout::runtime_finalizing, {4, 4}},    {&Layout::runtime_interpreters, {5, 5}},
    {&Layout::interpreter_next, {8, 8}},      {&Layout::interpreter_threads, {9, 9}},
    {&Layout::interpreter_modules, {11, 12}}, {&Layout::interpreter_gil, {14, 15}},
    {&Layout::thread_next, {21, 24}},         {&Layout::thread_interpreter, {22, 25}},
    {&Layout::thread_frame, {23, 26}},        {&Layout::thread_id, {24, 27}},
    {&Layout::frame_previous, {29, 32}},      {&Layout::frame_code, {30, 33}},
    {&Layout::frame_instruction, {31, 34}},   {&Layout::frame_owner, {33, 36}},
    {&Layout::frame_copy, {0, 38}},           {&Layout::code_file, {35, 40}},
    {&Layout::code_name, {37, 42}},           {&Layout::code_lines, {38, 43}},
    {&Layout::code_first_line, {39, 44}},     {&Layout::code_instructions, {43, 48}},
    {&Layout::code_copies, {0, 49}},
});

void widen_for_free_threading(Build& build) {
  constexpr std::int32_t kLargerHeader = 16;
  Layout& layout = build.layout;
  for (const auto field : {&Layout::object_type, &Layout::object_size, &Layout::string_ascii_text,
                           &Layout::string_other_text, &Layout::type_dict_offset, &Layout::type_cached_keys}) {
    layout.*field += kLargerHeader;
  }
  for (const auto field : {&Layout::gil_holder, &Layout::gil_locked, &Layout::gil_size}) layout.*field += 8;
  if (build.minor > kFirstToPublish) layout.string_kind_shift = 8;
}

bool read_published_layout(Build& build, unwind::MemoryReader& memory) {
  constexpr std::uint64_t kCookie = 0x7970'6775'6265'6478;  // "xdebugpy"
  constexpr std::uint64_t kLargestOffset = 1U << 20U;
  const auto word = [&](std::size_t index) { return memory.at<std::uint64_t>(build.runtime + index * unwind::kWord); };
  if (word(0) != kCookie) return false;
  for (const auto& [field, words] : kPublished) {
    const std::size_t index = words[build.minor - kFirstToPublish];
    if (index == 0) continue;
    const std::uint64_t offset = word(index);
    if (offset > kLargestOffset) return false;
    build.layout.*field = static_cast<std::int32_t>(offset);
  }
  build.is_free_threaded = word(2) != 0;
  if (build.is_free_threaded) widen_for_free_threading(build);
  if (!build.is_free_threaded) build.layout.frame_copy = build.layout.code_copies = Layout::kAbsent;
  return true;
}

/// The compiler moves a function's unlikely code elsewhere, and only a symbol table would name that. It is where a
/// branch leads out of the function to code that starts inside a frame.
unwind::CodeRange cold_part_of(unwind::CodeRange function, const unwind::UnwindTable& table) {
  constexpr Address kMostBytes = 1U << 18U;
  unwind::MemoryReader code(table.memory);
  for (Address end = function.start + unwind::kWord; end <= std::min(function.end, function.start + kMostBytes);
       ++end) {
    const Address target = unwind::far_branch_target(code.at<std::uint64_t>(end - unwind::kWord), end);
    if (target == 0 || function.contains(target)) continue;
    const unwind::CodeRange part = function_at(table, target);
    if (part.contains(target) &&
        derive_rule(table, part.start).value_or(unwind::kRuleAtEntry) != unwind::kRuleAtEntry &&
        derive_rule(table, target) == derive_rule(table, end)) {
      return part;
    }
  }
  return {};
}

}  // namespace

Build describe_build(const Exports& exports, const unwind::UnwindTable& table) {
  constexpr std::uint32_t kReleaseCandidate = 0xc0;  // Structures change until then.
  constexpr Address kPrologueBytes = 256;            // 3.12 takes about 170.
  unwind::MemoryReader memory(table.memory);
  Build build;
  if (exports[kVersion].start != 0) {
    const auto version = memory.at<std::uint32_t>(exports[kVersion].start);
    build.minor = static_cast<std::uint8_t>(version >> 16U);
    if (version >> 24U != 3 || (version & 0xffffU) < kReleaseCandidate) return build;
  } else if (exports[kSince39].start != 0) {
    build.minor = exports[kSince310].start != 0 ? kOldest + 1 : kOldest;
  }
  if (build.minor < kOldest || build.minor > kNewest || exports[kRuntime].start == 0) return build;

  build.layout = kLayouts[build.minor - kOldest];
  build.runtime = exports[kRuntime].start;
  build.prologue = {exports[kEvaluate].start, exports[kEvaluate].start + kPrologueBytes};
  build.code_type = exports[kCodeType].start;
  build.string_type = exports[kStringType].start;
  build.bytes_type = exports[kBytesType].start;
  build.is_known = build.minor < kFirstToPublish || read_published_layout(build, memory);
  const Layout& at = build.layout;
  const auto word_after = [](std::initializer_list<std::int32_t> offsets) { return std::max(offsets) + 8; };
  build.frame_size =
      word_after({at.frame_previous, at.frame_code, at.frame_instruction, at.frame_owner, at.frame_copy});
  build.code_size =
      word_after({at.object_size, at.code_file, at.code_first_line, at.code_lines, at.code_name, at.code_copies});
  if (at.code_instructions == Layout::kAbsent)
    build.evaluator = {exports[kEvaluate], cold_part_of(exports[kEvaluate], table)};
  return build;
}

std::string_view name_of(const Build& build, std::array<char, 32>& buffer) noexcept {
  if (build.minor < kOldest) return "a Python older than 3.9";
  std::size_t size = 0;
  for (const char letter : std::string_view(build.minor > kNewest ? "Python 3." : "a preview of Python 3."))
    buffer[size++] = letter;
  if (build.minor >= 10) buffer[size++] = static_cast<char>('0' + build.minor / 10 % 10);
  buffer[size++] = static_cast<char>('0' + build.minor % 10);
  return {buffer.data(), size};
}

}  // namespace stacktap::runtimes::python
