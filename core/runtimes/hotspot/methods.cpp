#include "core/runtimes/hotspot/methods.h"

namespace stacktap::runtimes::hotspot {
namespace {

/// With no pointers in it, so that a program that loads the agent has nothing to relocate.
constexpr std::string_view kJdkPackages =
    "java. javax. jdk. sun. com.sun. org.w3c.dom. org.xml.sax. org.ietf. org.jcp. ";

bool is_in_jdk(std::string_view name) noexcept {
  for (std::size_t start = 0, end = 0; end < kJdkPackages.size(); ++end) {
    if (kJdkPackages[end] != ' ') continue;
    if (begins_with(name, {&kJdkPackages[start], end - start})) return true;
    start = end + 1;
  }
  return false;
}

unwind::CodeRange text_of_symbol(JvmReader& jvm, Address symbol) {
  const Address text = symbol + jvm.layout.symbol_text;
  return {text, text + jvm.uint16(symbol + jvm.layout.symbol_length)};
}

/// False if it is empty or has a control character, as junk would.
template <std::size_t Capacity>
bool append(JvmReader& jvm, unwind::CodeRange text, char slash, FixedText<Capacity>& into) {
  for (Address at = text.start; at < text.end && into.whole(); ++at) {
    if (jvm.byte(at) < ' ') return false;
    const char letter = jvm.byte(at) == '/' ? slash : static_cast<char>(jvm.byte(at));
    into << std::string_view(&letter, 1);
  }
  return text.end > text.start;
}

constexpr std::uint32_t from_zigzag(std::uint32_t value) noexcept { return value >> 1U ^ (0 - (value & 1U)); }

}  // namespace

unwind::CodeRange name_in_pool(JvmReader& jvm, Address pool, Address index) {
  constexpr std::uint8_t kTextTag = 1;
  const Layout& layout = jvm.layout;
  if (index >= static_cast<Address>(jvm.int32(pool + layout.pool_length))) return {};
  if (jvm.byte(jvm.word(pool + layout.pool_tags) + layout.array_items + index) != kTextTag) return {};
  return text_of_symbol(jvm, jvm.word(pool + layout.pool_bytes + index * unwind::kWord));
}

Method::Method(JvmReader& jvm, Address method)
    : jvm_(jvm),
      constants_(jvm.word(method + jvm.layout.method_constants)),
      pool_(jvm.word(constants_ + jvm.layout.const_method_pool)) {
  const Address start = constants_ + jvm.layout.const_method_bytes;
  bytecodes_ = {start, start + jvm.uint16(constants_ + jvm.layout.const_method_code_size)};
}

Address Method::pool_cache() {
  const Address cache = jvm_.word(pool_ + jvm_.layout.pool_cache);
  return pool_ != 0 && jvm_.word(cache + jvm_.layout.cache_pool) == pool_ ? cache : 0;
}

std::int32_t Method::index_of(Address address) const noexcept {
  return bytecodes_.contains(address) ? static_cast<std::int32_t>(address - bytecodes_.start) : -1;
}

// The table follows the bytecodes. Each row is a step in both, most often in one byte, and rows are in no order.
std::uint32_t Method::line_of(std::int32_t bytecode) {
  constexpr unsigned kHasLines = 1;
  constexpr std::uint8_t kLongRow = 0xff;
  constexpr int kMostRows = 1 << 16;
  if (bytecode < 0 || (jvm_.byte(constants_ + jvm_.layout.const_method_flags) & kHasLines) == 0) return 0;
  struct Row {
    std::uint32_t bytecode = 0;
    std::uint32_t line = 0;
  } row, best;
  Address stream = bytecodes_.end;
  for (int count = 0; count < kMostRows; ++count) {
    const std::uint8_t step = jvm_.byte(stream++);
    if (step == 0) break;
    row.bytecode += step == kLongRow ? from_zigzag(jvm_.take_unsigned(stream)) : step >> 3U;
    row.line += step == kLongRow ? from_zigzag(jvm_.take_unsigned(stream)) : step & 7U;
    if (row.bytecode == static_cast<std::uint32_t>(bytecode)) return row.line;
    if (row.bytecode < static_cast<std::uint32_t>(bytecode) && row.bytecode >= best.bytecode) best = row;
  }
  return best.line;
}

std::optional<store::FunctionText> Method::text() {
  constexpr std::uint32_t kAddressSuffix = 0x30'78'30'2b;  // "+0x0", which follows the name of a hidden class.
  const Layout& layout = jvm_.layout;
  const Address holder = jvm_.word(pool_ + layout.pool_class);
  unwind::CodeRange class_name = text_of_symbol(jvm_, jvm_.word(holder + layout.class_name));
  unwind::CodeRange package{class_name.start, class_name.start};
  for (Address at = class_name.start; at < class_name.end; ++at) {
    if (jvm_.byte(at) == '/') package.end = at + 1;
    if (jvm_.byte(at) == '+' && static_cast<std::uint32_t>(jvm_.int32(at)) == kAddressSuffix) class_name.end = at;
  }
  if (!append(jvm_, class_name, '.', name_)) return std::nullopt;
  name_ << ".";
  if (!append(jvm_, name_in_pool(jvm_, pool_, jvm_.uint16(constants_ + layout.const_method_name)), '/', name_)) {
    return std::nullopt;
  }

  const Address source = layout.version >= 17 ? pool_ + layout.pool_source_file : holder + layout.class_source_file;
  append(jvm_, package, '/', file_);
  if (!append(jvm_, name_in_pool(jvm_, pool_, jvm_.uint16(source)), '/', file_)) file_.clear();

  Origin origin = is_in_jdk(name_.view()) ? Origin::library : Origin::program;
  // The JDK makes a class for each lambda, which only forwards the call.
  for (std::string_view rest = name_.view(); !rest.empty() && file_.view().empty(); rest.remove_prefix(1)) {
    if (begins_with(rest, "$$Lambda")) origin = Origin::library;
  }
  return store::FunctionText{Language::java, origin, name_.view(), file_.view()};
}

}  // namespace stacktap::runtimes::hotspot
