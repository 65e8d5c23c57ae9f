#include "report/text/short_name.h"

#include <algorithm>

#include "report/text/function_name.h"
#include "report/text/layout.h"

namespace stacktap::report {
namespace {

/// The size of the `operator<<` or the like at the start of `text`, whose brackets do not nest; else 0.
std::size_t operator_size(std::string_view text) {
  constexpr std::string_view kKeyword = "operator";
  if (text.starts_with("->")) return 2;
  if (!text.starts_with(kKeyword)) return 0;
  if (text.substr(kKeyword.size()).starts_with("()")) return kKeyword.size() + 2;
  return std::min(text.find_first_not_of("<>=-", kKeyword.size()), text.size());
}

/// Replaces what is inside each outermost pair of brackets with an ellipsis, where that is shorter. A bracket that
/// opens the name, as in Rust's `<Type as Trait>::method`, holds its subject and stays.
std::string elide_brackets(std::string_view name, char open, char close) {
  std::string result;
  std::size_t depth = 0;
  std::size_t inside = 0;
  for (std::size_t position = 0; position < name.size();) {
    const std::size_t size = std::max<std::size_t>(operator_size(name.substr(position)), 1);
    if (size == 1 && name[position] == open && position > 0 && depth++ == 0) inside = result.size() + 1;
    if (size == 1 && name[position] == close && depth > 0 && --depth == 0 &&
        result.size() - inside > kEllipsis.size()) {
      result.replace(inside, std::string_view::npos, kEllipsis);
    }
    result += name.substr(position, size);
    position += size;
  }
  return result;
}

std::string without_anonymous_namespaces(std::string_view name) {
  std::string result;
  for (auto found = name.find(kAnonymous); found != std::string_view::npos; found = name.find(kAnonymous)) {
    result += name.substr(0, found);
    name.remove_prefix(found + kAnonymous.size());
  }
  return result.append(name);
}

/// Only a template's name has a return type. `name` has its brackets elided, so the type ends at the last space.
std::string_view without_return_type(std::string_view name) {
  const std::string_view head = name.substr(0, std::min(name.find('('), name.find("operator")));
  const auto space = head.rfind(' ');
  return space == std::string_view::npos || name.starts_with('<') || name.find('<', space) == std::string_view::npos
             ? name
             : name.substr(space + 1);
}

std::string_view without_parameters(std::string_view name) {
  constexpr std::string_view kConst = " const";
  const std::string_view call = name.ends_with(kConst) ? name.substr(0, name.size() - kConst.size()) : name;
  if (call.ends_with("operator()")) return call;
  const auto open = call.rfind('(');
  return call.ends_with(')') && open != std::string_view::npos && open > 0 ? call.substr(0, open) : name;
}

/// The size of the ` file:12 [inlined]`, or part of that, with which `label` ends.
std::size_t ending_size(std::string_view label) {
  const std::size_t mark = label.ends_with(kInlinedMark) ? kInlinedMark.size() : 0;
  label.remove_suffix(mark);
  const auto colon = label.find_last_not_of("0123456789");
  const bool has_line = colon != std::string_view::npos && colon + 1 < label.size() && label[colon] == ':';
  return has_line && label.rfind(' ') != std::string_view::npos ? label.size() - label.rfind(' ') + mark : mark;
}

std::string shorten(std::string_view name, std::size_t width) {
  if (name.size() <= width) return std::string(name);
  std::string shorter = without_anonymous_namespaces(name);
  if (shorter.size() > width) shorter = elide_brackets(shorter, '(', ')');
  if (shorter.size() > width) shorter = elide_brackets(shorter, '<', '>');
  if (shorter.size() <= width) return shorter;

  const std::string_view scoped = without_parameters(without_return_type(shorter));
  if (scoped.size() <= width) return std::string(scoped);
  for (auto scope = scoped.find("::"); scope != std::string_view::npos; scope = scoped.find("::", scope + 2)) {
    const std::string_view inner = scoped.substr(scope + 2);
    const bool says_nothing_alone = inner.starts_with("operator") || inner.starts_with('{');
    if (says_nothing_alone) break;
    if (kEllipsis.size() + inner.size() <= width) return std::string(kEllipsis).append(inner);
  }
  return clip_middle(scoped, width);
}

}  // namespace

std::string short_name(std::string_view name, std::size_t width) {
  constexpr std::size_t kLeastName = 12;
  if (name.size() <= width) return std::string(name);
  std::string_view ending = name.substr(name.size() - ending_size(name));
  name.remove_suffix(ending.size());
  const std::size_t room = width - std::min({width, kLeastName, name.size()});
  if (ending.size() > room && ending.ends_with(kInlinedMark)) ending.remove_suffix(kInlinedMark.size());
  if (ending.size() > room) ending = {};
  return shorten(name, width - ending.size()).append(ending);
}

}  // namespace stacktap::report
