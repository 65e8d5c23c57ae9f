#include "core/runtimes/hotspot/jvm_reader.h"

namespace stacktap::runtimes::hotspot {

Address JvmReader::word(Address address) { return bytes_.at<Address>(address); }
std::int32_t JvmReader::int32(Address address) { return bytes_.at<std::int32_t>(address); }
std::uint16_t JvmReader::uint16(Address address) { return bytes_.at<std::uint16_t>(address); }

unwind::InstructionBytes JvmReader::code(Address address) {
  constexpr std::size_t kLongestInstruction = 15;
  unwind::InstructionBytes bytes{};
  for (std::size_t i = 0; i < kLongestInstruction; ++i) bytes[i] = byte(address + i);
  return bytes;
}

TextKey JvmReader::key_of_text(Address address, TextKey before) {
  constexpr Address kLongestText = 256;
  for (const Address end = address + kLongestText; address != end && byte(address) != 0; ++address) {
    before = text_key(static_cast<char>(byte(address)), before);
  }
  return before;
}

void JvmReader::read_text(Address address, CodeName& into) {
  into.clear();
  for (char letter = 0; into.whole() && (letter = static_cast<char>(byte(address))) != 0; ++address) {
    into << std::string_view(&letter, 1);
  }
}

// Up to five bytes, each worth 64 times the one before. A byte below 192 is the last. Since 21 no byte is 0.
std::uint32_t JvmReader::take_unsigned(Address& stream) {
  constexpr unsigned kLongest = 5;
  const std::uint32_t lowest = layout.version >= 21 ? 1 : 0;
  std::uint32_t value = 0;
  for (unsigned i = 0; i < kLongest; ++i) {
    const std::uint32_t digit = byte(stream++);
    if (digit < lowest) return 0;
    value += (digit - lowest) << (6 * i);
    if (digit < 192) break;
  }
  return value;
}

}  // namespace stacktap::runtimes::hotspot
