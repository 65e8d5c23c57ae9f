#include "report/text/function_name.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "report/text/layout.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

constexpr std::string_view kOperator = "operator";

/// The size of the `operator<<` or the like at `position`, whose brackets do not pair up; else 0.
std::size_t operator_size(std::string_view name, std::size_t position) {
  const std::string_view text = name.substr(position);
  if (!text.starts_with(kOperator) || (position > 0 && is_word_byte(name[position - 1]))) return 0;
  const std::string_view rest = text.substr(kOperator.size());
  if (rest.empty() || is_word_byte(rest.front())) return 0;
  if (rest.starts_with("()") || rest.starts_with("[]")) return kOperator.size() + 2;
  for (const std::string_view sign : {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (rest.starts_with(sign)) return kOperator.size() + sign.size();
  }
  return kOperator.size();
}

/// The size of the bracket at `start` with all up to its partner; 0 if it has none.
std::size_t bracket_size(std::string_view name, std::size_t start) {
  // Inside parentheses, `<` and `>` may compare.
  const bool is_angle = name[start] == '<';
  int round = 0;
  int angle = 0;
  for (std::size_t position = start; position < name.size(); ++position) {
    if (const std::size_t size = operator_size(name, position); size > 0) {
      position += size - 1;
      continue;
    }
    const char byte = name[position];
    if (byte == '(' || byte == '{' || byte == '[') ++round;
    if (byte == ')' || byte == '}' || byte == ']') --round;
    if (is_angle && round == 0 && byte == '<') ++angle;
    if (is_angle && round == 0 && byte == '>' && name[position - 1] != '-') --angle;
    if (round == 0 && angle == 0) return position + 1 - start;
  }
  return 0;
}

/// The size of the ` const &` or the like with which `text` starts.
std::size_t qualifiers_size(std::string_view text) {
  std::size_t size = 0;
  for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
    if (text.substr(size).starts_with(qualifier)) size += qualifier.size();
  }
  return size;
}

/// `{lambda#2}` for `{lambda(int)#2}`.
std::string without_signature(std::string_view closure) {
  const auto number = closure.rfind('#');
  if (!closure.starts_with("{lambda(") || number == kNowhere) return std::string(closure);
  return std::string("{lambda").append(closure.substr(number));
}

}  // namespace

bool is_word_byte(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_'; }

std::string_view without_clone_suffix(std::string_view name) {
  if (const auto clone = name.find(" [clone ."); clone != kNowhere && name.ends_with(']')) return name.substr(0, clone);
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq", "__part", "eh"});
  const auto dot = name.find('.');
  if (dot == kNowhere || !std::ranges::all_of(name.substr(0, dot), is_word_byte)) return name;
  const std::string_view kind = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
  return dot > 0 && std::ranges::count(kKinds, kind) > 0 ? name.substr(0, dot) : name;
}

std::string brief_name(std::string_view name, NameParts kept) {
  if (const auto others = name.find(kSharesCode); others != kNowhere && others > 0)
    return brief_name(name.substr(0, others), kept).append(name.substr(others));
  const std::string_view whole = without_clone_suffix(name);
  const std::size_t last_template_call = whole.rfind(">(") == kNowhere ? 0 : whole.rfind(">(");
  std::string brief;
  bool in_operator = false;  // Whose name may have spaces: `operator unsigned long`.
  for (std::size_t position = 0; position < whole.size();) {
    const std::string_view rest = whole.substr(position);
    const char byte = rest.front();
    std::size_t size = operator_size(whole, position);
    if (size > 0) {
      brief += rest.substr(0, size);
      in_operator = true;
    } else if (rest.starts_with(kAnonymous)) {
      size = kAnonymous.size();
    } else if (byte == '<' || byte == '(' || byte == '{' || byte == '[') {
      size = bracket_size(whole, position);
      // Go's `main.(*T).f`, and a function that returns a pointer to a function.
      if (size == 0 || rest.starts_with("(*")) return std::string(name);
      if (byte == '(' && !brief.ends_with("decltype ")) {
        size += qualifiers_size(rest.substr(size));
        in_operator = false;
      }
      const std::string_view bracket = rest.substr(0, size);
      // Rust's `<Type as Trait>::f` and `m::<impl Type>::f`, and Go's `f[int]`, say whose function it is.
      const bool is_subject = position == 0 || bracket.starts_with("<impl ") || byte == '[';
      if (byte == '{') {
        brief += kept.parameters ? std::string(bracket) : without_signature(bracket);
      } else if (is_subject || (byte == '(' ? kept.parameters : kept.template_arguments)) {
        if (!bracket.starts_with("[abi:")) brief += bracket;
      } else if (byte == '<') {
        brief += bracket.size() > kEllipsis.size() + 2 ? "<...>" : bracket;
      }
    } else if (byte == ' ' && !in_operator && !(brief.ends_with("decltype") && rest.starts_with(" ("))) {
      // What came so far was a return type, which only a template's name has.
      if (position > last_template_call) return std::string(name);
      brief.clear();
      size = 1;
    } else {
      brief += byte;
      size = 1;
    }
    position += size;
  }
  return brief.empty() ? std::string(name) : brief;
}

std::string template_name(std::string_view name) {
  return without_all(without_all(elide_brackets(brief_name(name), '<', '>', 0), "::<...>"), "<...>");
}

std::string plain_name(std::string_view name) {
  name = name.substr(0, name.rfind("@plt"));
  for (const std::string_view variant : {"_sse", "_ssse", "_avx", "_evex", "_erms", "_fma"}) {
    if (name.starts_with("__") && name.find(variant, 2) != kNowhere) name = name.substr(2, name.find(variant, 2) - 2);
  }
  const std::string plain = without_all(without_all(template_name(name), "__cxx11::"), "__1::");
  return contains(name, "basic_string<char,") ? without_all(plain, "basic_") : plain;
}

std::string elide_brackets(std::string_view name, char open, char close, std::size_t most) {
  std::string result;
  std::size_t depth = 0;
  std::size_t inside = 0;
  for (std::size_t position = 0; position < name.size();) {
    const std::size_t sign = name.substr(position).starts_with("->") ? 2 : operator_size(name, position);
    const bool is_subject = depth == 0 && (position == 0 || name[position - 1] == '.');
    if (sign == 0 && name[position] == open && !is_subject && depth++ == 0) inside = result.size() + 1;
    if (sign == 0 && name[position] == close && depth > 0 && --depth == 0 && result.size() - inside > most)
      result.replace(inside, kNowhere, kEllipsis);
    result += name.substr(position, std::max<std::size_t>(sign, 1));
    position += std::max<std::size_t>(sign, 1);
  }
  return result;
}

std::string without_all(std::string_view name, std::string_view part) {
  std::string result;
  for (auto found = name.find(part); found != kNowhere; found = name.find(part)) {
    result += name.substr(0, found);
    name.remove_prefix(found + part.size());
  }
  return result.append(name);
}

QualifiedName split_subject(std::string_view name) {
  constexpr std::string_view kAs = " as ";
  const std::size_t size = name.starts_with('<') ? bracket_size(name, 0) : 0;
  if (size < 2) return {};
  const std::string_view inside = name.substr(1, size - 2);
  for (std::size_t position = 0; position < inside.size(); ++position) {
    if (inside.substr(position).starts_with(kAs))
      return {inside.substr(0, position), inside.substr(position + kAs.size()), name.substr(size)};
    if (inside[position] == '<') position += std::max<std::size_t>(bracket_size(name, position + 1), 1) - 1;
  }
  return {inside, {}, name.substr(size)};
}

}  // namespace stacktap::report
