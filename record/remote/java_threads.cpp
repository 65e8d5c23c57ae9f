#include "record/remote/java_threads.h"

#include <algorithm>
#include <bit>

#include "core/runtimes/hotspot/methods.h"

namespace stacktap {
namespace {

using runtimes::hotspot::JvmReader;

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> (6 * more));
  for (unsigned left = more; left-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * left) & 0x3fU));
}

}  // namespace

std::vector<unwind::Address> list_java_threads(JvmReader& jvm) {
  constexpr std::size_t kMostThreads = 1U << 16U;
  const auto& layout = jvm.layout;
  const unwind::Address list = jvm.word(layout.threads_at);
  std::vector<unwind::Address> threads;
  if (layout.version < 17) {
    for (auto next = list; next != 0 && threads.size() < kMostThreads; next = jvm.word(next + layout.thread_next))
      threads.push_back(next);
    return threads;
  }
  const auto count = static_cast<std::size_t>(jvm.int32(list + layout.threads_length));
  const unwind::Address items = jvm.word(list + layout.threads_items);
  for (std::size_t i = 0; i < count && count <= kMostThreads; ++i)
    threads.push_back(jvm.word(items + i * unwind::kWord));
  return threads;
}

pid_t id_of_java_thread(JvmReader& jvm, unwind::Address thread) {
  return jvm.int32(jvm.word(thread + jvm.layout.thread_os) + jvm.layout.os_thread_id);
}

unwind::Address last_java_frame_pointer(JvmReader& jvm, unwind::Address sp) {
  const auto& layout = jvm.layout;
  for (const unwind::Address thread : list_java_threads(jvm)) {
    if (jvm.word(thread + layout.thread_stack_top) - sp < jvm.word(thread + layout.thread_stack_size))
      return jvm.word(thread + layout.thread_anchor + layout.anchor_fp);
  }
  return 0;
}

JavaThreadNames::JavaThreadNames(JvmReader& jvm)
    : jvm_(jvm),
      name_(offset_of_field(jvm.layout.thread_class_at, "name")),
      java_thread_(offset_of_field(jvm.layout.thread_class_at, "eetop")),
      bytes_(offset_of_field(jvm.layout.string_class_at, "value")),
      coder_(offset_of_field(jvm.layout.string_class_at, "coder")) {}

unwind::Address JavaThreadNames::offset_of_field(Address class_at, std::string_view name) {
  constexpr std::uint32_t kMostFields = 256;
  const auto& layout = jvm_.layout;
  const Address type = jvm_.word(class_at);
  const auto is_wanted = [&](Address index) {
    const unwind::CodeRange text = name_in_pool(jvm_, jvm_.word(type + layout.class_pool), index);
    std::string found;
    for (Address at = text.start; at < text.end && found.size() <= name.size(); ++at)
      found += static_cast<char>(jvm_.byte(at));
    return found == name;
  };
  Address fields = jvm_.word(type + layout.class_fields) + layout.array_items;
  if (layout.version < 21) {
    // Six 16-bit numbers for each: the second is its name, and the last two its offset above two bits of a tag.
    const std::uint32_t count = jvm_.uint16(type + layout.class_field_count);
    for (std::uint32_t i = 0; i < std::min(count, kMostFields); ++i, fields += 12) {
      if (is_wanted(jvm_.uint16(fields + 2))) return static_cast<std::uint32_t>(jvm_.int32(fields + 8)) >> 2U;
    }
    return 0;
  }
  // Two counts, and then for each: name, signature, offset, access, flags, and a number for each of three flags.
  constexpr std::uint32_t kFlagsWithNumber = 0b10101;
  const std::uint32_t count = jvm_.take_unsigned(fields);
  jvm_.take_unsigned(fields);
  for (std::uint32_t i = 0; i < std::min(count, kMostFields); ++i) {
    std::array<std::uint32_t, 5> field{};
    for (std::uint32_t& number : field) number = jvm_.take_unsigned(fields);
    if (is_wanted(field[0])) return field[2];
    for (int more = std::popcount(field[4] & kFlagsWithNumber); more > 0; --more) jvm_.take_unsigned(fields);
  }
  return 0;
}

// Generational ZGC keeps a colour below the address, and one of its bits 12 to 15 says how far that is shifted.
unwind::Address JavaThreadNames::whole_reference(Address value) const {
  if (!jvm_.layout.has_generational_zgc) return value;
  return value >> (13 + std::countr_zero(value >> 12U | 0x10U));
}

unwind::Address JavaThreadNames::reference_at(Address address) {
  const auto& layout = jvm_.layout;
  if (!layout.compresses_references) return whole_reference(jvm_.word(address));
  const Address narrow = static_cast<std::uint32_t>(jvm_.int32(address));
  return jvm_.word(layout.reference_base_at) + (narrow << (jvm_.byte(layout.reference_shift_at) % 32U));
}

std::string JavaThreadNames::text_of_string(Address string) {
  constexpr Address kLongestName = 4096;
  const auto& layout = jvm_.layout;
  const Address array = reference_at(string + bytes_);
  const Address length_at = array + (layout.has_compact_headers ? 8 : layout.compresses_classes ? 12 : 16);
  // Before 25, the items began at a whole word.
  const Address first = length_at + (layout.version < 25 && !layout.compresses_classes ? 8 : 4);
  const auto size = static_cast<Address>(jvm_.int32(length_at));
  const std::uint8_t coder = jvm_.byte(string + coder_);
  std::string text;
  if (size > kLongestName || coder > 1) return text;
  for (Address at = first; at < first + size; at += 1U + coder) {
    std::uint32_t code = coder == 0 ? jvm_.byte(at) : jvm_.uint16(at);
    if (code == 0) return "";
    if (code >> 10U == 0xd800 >> 10U) code = 0x10000 + ((code & 0x3ffU) << 10U | (jvm_.uint16(at += 2) & 0x3ffU));
    append_utf8(text, code);
  }
  return text;
}

std::string JavaThreadNames::name_of(Address thread, std::string_view kernel_name) {
  const auto& layout = jvm_.layout;
  const Address held = jvm_.word(thread + layout.thread_object);
  const Address object = whole_reference(layout.version < 17 ? held : jvm_.word(held));
  if (name_ == 0 || bytes_ == 0 || jvm_.word(object + java_thread_) != thread) return "";
  std::string name = text_of_string(reference_at(object + name_));
  // ZGC mends a reference only when it is next used, so one may lead to where its object no longer is.
  return !layout.uses_zgc || name.starts_with(kernel_name) || name == "main" ? name : "";
}

}  // namespace stacktap
