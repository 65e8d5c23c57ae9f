#include "core/arch/x86_code/instruction.h"

#include <algorithm>
#include <string_view>

namespace stacktap::unwind {
namespace {

using Kind = Instruction::Kind;

// What follows each opcode, sixteen to a row:
//   .  nothing    m  ModRM    b  1 byte    w  2 bytes    d  4 bytes    q  8 bytes    z  4 bytes, or 2 after 0x66
//   B  ModRM and 1 byte    Z  ModRM and z    v  z, or 8 bytes after REX.W    p  it is a prefix    x  invalid
constexpr std::string_view kOneByteForms =
    "mmmmbzxxmmmmbzx."
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xx.mppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "qqqq....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw...BZx.xxxbxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbddxb...."
    "pxppx.mm......mm";
constexpr std::string_view kTwoByteForms =
    "mmmmx.x...xxxm.B"
    "mmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm"
    "......x..x.xxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd"
    "mmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmm"
    "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";
static_assert(kOneByteForms.size() == 256 && kTwoByteForms.size() == 256);

constexpr unsigned kSp = 4;
constexpr unsigned kFp = 5;
constexpr unsigned kNoRegister = 16;

struct Fields {
  std::size_t length = 0;  ///< 0 if it is invalid.
  unsigned map = 0;        ///< 0 for an opcode of one byte, 1 after 0x0f, and so on.
  unsigned opcode = 0;
  unsigned rex = 0;
  bool no_track = false;
  bool repeats = false;
  unsigned reg = kNoRegister;    ///< The middle field of ModRM.
  unsigned other = kNoRegister;  ///< Its last field, where that is a register.
  unsigned base = kNoRegister;   ///< Of a memory operand.
  unsigned scale = 0;            ///< Of its index; 0 if it has none.
  std::int32_t displacement = 0;
  std::int32_t immediate = 0;
};

class FieldReader {
 public:
  explicit FieldReader(const InstructionBytes& code) noexcept : code_(code) {}

  Fields read() && noexcept {
    bool short_operand = false;
    for (; at_ < kLongestInstruction && kOneByteForms[code_[at_]] == 'p'; ++at_) {
      short_operand = short_operand || code_[at_] == 0x66;
      fields_.no_track = fields_.no_track || code_[at_] == 0x3e;
      fields_.repeats = fields_.repeats || (code_[at_] | 1U) == 0xf3;
      fields_.rex = (code_[at_] & 0xf0U) == 0x40 ? code_[at_] : 0;
    }
    char form = read_opcode();
    if (form == 'x' || form == 'p') return {};
    if (form == 'm' || form == 'B' || form == 'Z') read_operands();
    // Of this group, only `test` has an immediate.
    if (fields_.map == 0 && (fields_.opcode | 1U) == 0xf7 && fields_.reg % 8 < 2)
      form = fields_.opcode == 0xf6 ? 'b' : 'z';
    const bool wide = (fields_.rex & 8U) != 0;
    if (form == 'q' || (form == 'v' && wide)) {
      at_ += 8;
    } else if (form != '.' && form != 'm') {
      const bool two_bytes = form == 'w' || (form != 'd' && short_operand && !wide);
      fields_.immediate = take_signed(form == 'b' || form == 'B' ? 1 : two_bytes ? 2 : 4);
    }
    fields_.length = at_ <= kLongestInstruction ? at_ : 0;
    return fields_;
  }

 private:
  unsigned take() noexcept { return code_[at_++]; }

  std::int32_t take_signed(unsigned size) noexcept {
    std::uint32_t value = 0;
    for (unsigned i = 0; i < size; ++i) value = value >> 8U | take() << 24U;
    return static_cast<std::int32_t>(value) >> (32 - 8 * size);
  }

  char read_opcode() noexcept {
    const unsigned first = take();
    if (first == 0x0f) {
      fields_.map = code_[at_] == 0x38 ? 2 : code_[at_] == 0x3a ? 3 : 1;
      if (fields_.map != 1) ++at_;
    } else if (first == 0xc5 || first == 0xc4 || first == 0x62) {  // VEX and EVEX
      fields_.map = first == 0xc5 ? 1 : code_[at_] & 7U;
      at_ += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
      if (fields_.map == 0) return 'x';
    } else {
      return kOneByteForms[fields_.opcode = first];
    }
    fields_.opcode = take();
    return fields_.map == 1 ? kTwoByteForms[fields_.opcode] : fields_.map == 3 ? 'B' : 'm';
  }

  void read_operands() noexcept {
    const unsigned modrm = take();
    const unsigned mode = modrm >> 6U;
    fields_.reg = (modrm >> 3U & 7U) | (fields_.rex & 4U) << 1U;
    unsigned last = modrm & 7U;
    if (mode != 3 && last == 4) {
      const unsigned sib = take();
      if ((sib >> 3U & 7U) != 4 || (fields_.rex & 2U) != 0) fields_.scale = 1U << (sib >> 6U);
      last = sib & 7U;
    }
    const bool has_no_base = mode == 0 && last == 5;
    if (!has_no_base) (mode == 3 ? fields_.other : fields_.base) = last | (fields_.rex & 1U) << 3U;
    if (mode == 1 || mode == 2 || has_no_base) fields_.displacement = take_signed(mode == 1 ? 1 : 4);
  }

  const InstructionBytes& code_;
  std::size_t at_ = 0;
  Fields fields_;
};

constexpr Instruction effect(Kind kind, std::int32_t amount = 0) noexcept { return {.kind = kind, .amount = amount}; }

/// `to = from + amount`
Instruction assignment(unsigned to, unsigned from, std::int32_t amount) noexcept {
  if (to == kSp) return effect(from == kSp ? Kind::move_sp : from == kFp ? Kind::sp_from_fp : Kind::lose_sp, amount);
  return effect(to == kFp && from == kSp ? Kind::fp_from_sp : Kind::other, amount);
}

Instruction effect_of_one_byte(const Fields& fields) noexcept {
  const unsigned opcode = fields.opcode;
  const unsigned operation = fields.reg % 8;
  if ((opcode & 0xf0U) == 0x50) {
    const bool pushes = opcode < 0x58;
    if (opcode % 8 == kFp && (fields.rex & 1U) == 0) return effect(pushes ? Kind::push_fp : Kind::pop_fp);
    return effect(Kind::move_sp, pushes ? -8 : 8);
  }
  if ((opcode & 0xf0U) == 0x70 || (opcode & 0xfcU) == 0xe0) return effect(Kind::branch, fields.immediate);
  switch (opcode) {
    case 0x68:
    case 0x6a:
    case 0x9c:
      return effect(Kind::move_sp, -8);
    case 0x8f:
    case 0x9d:
      return effect(Kind::move_sp, 8);
    case 0x01:  // add, and, sub
    case 0x21:
    case 0x29:
      return assignment(fields.other, kNoRegister, 0);
    case 0x03:
    case 0x23:
    case 0x2b:
      return assignment(fields.reg, kNoRegister, 0);
    case 0x63:
      return effect(fields.scale == 4 && fields.displacement == 0 ? Kind::load_case : Kind::other);
    case 0x81:
    case 0x83:
      if (fields.other != kSp || operation == 7) return effect(Kind::other);
      if ((operation != 0 && operation != 5) || fields.immediate == INT32_MIN) return effect(Kind::lose_sp);
      return effect(Kind::move_sp, operation == 0 ? fields.immediate : -fields.immediate);
    case 0x89:
      return assignment(fields.other, fields.reg, 0);
    case 0x8b:
      return assignment(fields.reg, fields.other, 0);
    case 0x8d:
      return assignment(fields.reg, fields.scale == 0 ? fields.base : kNoRegister, fields.displacement);
    case 0x90:
      return effect(Kind::padding);
    case 0xc3:
      return effect(Kind::ret);
    case 0xc2:
      return effect(Kind::trap);
    case 0xc9:
      return effect(Kind::leave);
    case 0xe8:
      return effect(Kind::call, fields.immediate);
    case 0xe9:
    case 0xeb:
      return effect(Kind::jump, fields.immediate);
    case 0xff:
      if (operation == 4) return effect(fields.no_track || fields.scale == 8 ? Kind::table_jump : Kind::indirect_jump);
      return operation == 6 ? effect(Kind::move_sp, -8) : effect(operation == 2 ? Kind::indirect_call : Kind::other);
    default:
      return effect(Kind::other);
  }
}

bool is_unsafe_to_step(const Fields& fields) noexcept {
  // Port input and output, mov to a segment register, pushf, popf, int and hlt.
  constexpr std::string_view kOneByte = "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef\x8e\x9c\x9d\xcd\xf4";
  // syscall, sysenter, loads of segment registers; and rdpmc and cpuid, whose trap a hypervisor may lose.
  constexpr std::string_view kTwoByte = "\x05\x34\xa1\xa9\xb2\xb4\xb5\x33\xa2";
  const auto is_among = [&](std::string_view opcodes) {
    return std::ranges::count(opcodes, static_cast<char>(fields.opcode)) != 0;
  };
  const unsigned operation = fields.reg % 8;
  if (fields.map == 0) {
    const bool is_far = fields.opcode == 0xff && (operation == 3 || operation == 5);
    const bool is_transaction = (fields.opcode | 1U) == 0xc7 && operation == 7;
    return is_among(kOneByte) || is_far || is_transaction;
  }
  const bool is_rdtscp = fields.opcode == 1 && operation == 7 && fields.other == 1;
  const bool is_for_system = fields.opcode <= 1 && !is_rdtscp;
  const bool moves_storage = fields.opcode == 0xae && fields.other != kNoRegister && operation < 5;  // wrfsbase
  return fields.map == 1 && (is_among(kTwoByte) || is_for_system || moves_storage);
}

}  // namespace

StepEffect decode_step(const InstructionBytes& code) noexcept {
  using Flow = StepEffect::Flow;
  const Fields fields = FieldReader(code).read();
  const Instruction instruction = decode_instruction(code);
  if (instruction.kind == Kind::trap || is_unsafe_to_step(fields)) return {};
  const bool is_string = fields.map == 0 && fields.opcode >= 0xa4 && fields.opcode <= 0xaf;
  Flow flow = is_string && fields.repeats ? Flow::repeats : Flow::next;
  if (instruction.kind == Kind::branch) flow = Flow::conditional;
  if (instruction.kind == Kind::call || instruction.kind == Kind::jump) flow = Flow::direct;
  for (const Kind kind : {Kind::ret, Kind::indirect_call, Kind::indirect_jump, Kind::table_jump}) {
    if (instruction.kind == kind) flow = Flow::indirect;
  }
  return {flow, instruction.length, instruction.amount};
}

Instruction decode_instruction(const InstructionBytes& code) noexcept {
  const Fields fields = FieldReader(code).read();
  if (fields.length == 0) return {};
  Instruction instruction = effect(Kind::other);
  if (fields.map == 0) instruction = effect_of_one_byte(fields);
  if (fields.map == 1 && (fields.opcode & 0xf0U) == 0x80) instruction = effect(Kind::branch, fields.immediate);
  if (fields.map == 1 && fields.opcode == 0x1f) instruction = effect(Kind::padding);
  instruction.length = static_cast<std::uint8_t>(fields.length);
  return instruction;
}

}  // namespace stacktap::unwind
