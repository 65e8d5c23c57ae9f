// Frames that have a name and a line, and no native address: those of an interpreter, or of the code that it compiles.
// A runtime frees and reuses its memory, and may be gone before the recorder looks, so the text goes into the store.
// All here is async-signal-safe.
#pragma once

#include <string_view>

#include "core/store/store.h"

namespace stacktap::store {

/// Longer names and paths are cut.
inline constexpr std::size_t kMostFunctionText = 1024;

struct FunctionText {
  Language language{};
  Origin origin = Origin::unknown;
  std::string_view name;
  std::string_view file;         ///< May be empty.
  std::uint32_t first_line = 0;  ///< 0 if unknown.
};

[[nodiscard]] constexpr std::uint64_t mix_text(std::uint64_t hash, std::string_view text) noexcept {
  for (const char letter : text) hash = mix(hash, static_cast<std::uint8_t>(letter));
  return mix(hash, text.size());
}

/// A key that depends on the text alone, so that it holds in every process and outlives the runtime's own object.
[[nodiscard]] constexpr std::uint64_t key_of(const FunctionText& text) noexcept {
  const std::uint64_t kind = static_cast<unsigned>(text.language) << 8U | static_cast<unsigned>(text.origin);
  return mix_text(mix_text(mix(kHashMultiplier, kind << 32U | text.first_line), text.name), text.file);
}

/// Returns the id of `key`, and copies `text` if it is new; kNoId if there is no room. Equal keys must mean equal
/// text in all processes, so a key is never made of addresses. `store.functions().find(key)` looks one up.
[[nodiscard]] inline Id intern_function(const Store& store, std::uint64_t key, const FunctionText& text) noexcept {
  if (const Id known = store.functions().find(key)) return known;
  const std::size_t name_size = std::min(text.name.size(), kMostFunctionText);
  const std::size_t file_size = std::min(text.file.size(), kMostFunctionText);
  const std::span<char> room = store.function_text();
  std::atomic<std::uint64_t>& taken = store.header().function_text_taken;
  if (store.functions().end() == store.functions().capacity()) return kNoId;
  const std::uint64_t start = taken.fetch_add(name_size + file_size, std::memory_order_relaxed);
  if (start > room.size() || room.size() - start < name_size + file_size) return kNoId;
  if (name_size != 0) __builtin_memcpy(room.data() + start, text.name.data(), name_size);
  if (file_size != 0) __builtin_memcpy(room.data() + start + name_size, text.file.data(), file_size);
  return store.functions().intern(key, [&](FunctionRecord& record) {
    record.text = static_cast<std::uint32_t>(start);
    record.first_line = text.first_line;
    record.name_size = static_cast<std::uint16_t>(name_size);
    record.file_size = static_cast<std::uint16_t>(file_size);
    record.language = text.language;
    record.origin = text.origin;
  });
}

/// Its text lies in the store, where a target may still write. nullopt if `function` is no sound record.
[[nodiscard]] inline std::optional<FunctionText> text_of(const Store& store, Id function) noexcept {
  const FunctionRecord* shared = store.functions().at(function);
  if (shared == nullptr) return std::nullopt;
  const FunctionRecord record = *shared;
  const std::span<const char> room = store.function_text();
  if (std::size_t{record.text} + record.name_size + record.file_size > room.size() ||
      std::max(record.name_size, record.file_size) > kMostFunctionText) {
    return std::nullopt;
  }
  const char* name = room.data() + record.text;
  return FunctionText{record.language,
                      record.origin,
                      {name, record.name_size},
                      {name + record.name_size, record.file_size},
                      record.first_line};
}

/// A place in a function. It is kept as the address of a location in `kNamedModule`.
struct NamedPlace {
  static constexpr unsigned kLineBits = 23;

  Id function = kNoId;
  std::uint32_t line = 0;  ///< 0 if unknown.
  bool inlined = false;    ///< Into the next frame towards the root, which is a named one too.

  [[nodiscard]] constexpr std::uint64_t pack() const noexcept {
    return (std::uint64_t{function} << kLineBits | (line >> kLineBits == 0 ? line : 0)) << 1U | (inlined ? 1U : 0U);
  }
  [[nodiscard]] static constexpr NamedPlace unpack(std::uint64_t address) noexcept {
    return {static_cast<Id>(address >> (kLineBits + 1)),
            static_cast<std::uint32_t>(address >> 1U) & ((1U << kLineBits) - 1), (address & 1U) != 0};
  }
};

/// Lies above the capacity of the table of modules.
inline constexpr Id kNamedModule = 0xffff;

/// The location to put in a stack; kTableFull if there is no room, for it or for its function. A program can make
/// functions without end, so a quarter of the table is left to native code.
[[nodiscard]] inline Id intern_named_location(const Store& store, NamedPlace place) noexcept {
  if (place.function == kNoId) return kTableFull;
  return store.intern_location(kNamedModule, place.pack(), store.locations().capacity() / 4);
}

[[nodiscard]] constexpr std::uint64_t thread_name_key(Id process, std::int32_t tid) noexcept {
  return std::uint64_t{process} << 32U | static_cast<std::uint32_t>(tid);
}

/// Gives a thread the name that its runtime has for it, which wins over the kernel's. The latest call counts, for every
/// part. `tid` is in the process's own namespace.
inline void name_thread(const Store& store, Id process, std::int32_t tid, std::string_view name) noexcept {
  const Id id = store.thread_names().intern(thread_name_key(process, tid), [](ThreadNameRecord&) {});
  ThreadNameRecord* record = store.thread_names().at(id);
  if (record == nullptr) return;
  const std::size_t size = std::min(name.size(), record->text.size() - 1);
  if (size != 0) __builtin_memcpy(record->text.data(), name.data(), size);
  record->text[size] = '\0';
}

/// Empty if no runtime has named it.
[[nodiscard]] inline std::string_view runtime_thread_name(const Store& store, Id process, std::int32_t tid) noexcept {
  const ThreadNameRecord* record = store.thread_names().at(store.thread_names().find(thread_name_key(process, tid)));
  if (record == nullptr) return {};
  return {record->text.data(), static_cast<std::size_t>(std::ranges::find(record->text, '\0') - record->text.begin())};
}

}  // namespace stacktap::store
