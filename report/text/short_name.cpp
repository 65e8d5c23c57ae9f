#include "report/text/short_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/text/function_name.h"
#include "report/text/layout.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

/// Only a C++ template's name and a Java method's have a return type. `name` has its brackets elided, so the type ends
/// at the last space.
std::string_view without_return_type(std::string_view name) {
  const std::string_view head = name.substr(0, std::min(name.find('('), name.find("operator")));
  const auto space = head.rfind(' ');
  if (space == kNowhere || name.starts_with('<')) return name;
  const bool is_method = head.size() < name.size() && head.find('.', space) != kNowhere;
  return is_method || name.find('<', space) != kNowhere ? name.substr(space + 1) : name;
}

std::string_view without_parameters(std::string_view name) {
  constexpr std::string_view kConst = " const";
  const std::string_view call = name.ends_with(kConst) ? name.substr(0, name.size() - kConst.size()) : name;
  if (call.ends_with("operator()")) return call;
  const auto open = call.rfind('(');
  return call.ends_with(')') && open != kNowhere && open > 0 ? trim_end(call.substr(0, open)) : name;
}

/// An operator, a closure or a constructor says nothing without the scope that it is in.
bool needs_its_scope(std::string_view part) {
  const auto is_numbered = [&](std::string_view stem) {
    return part.starts_with(stem) && part.size() > stem.size() && is_digit(part[stem.size()]);
  };
  return part.empty() || part.starts_with("operator") || part.front() == '{' || part.front() == '<' ||
         is_numbered("") || is_numbered("func") || is_numbered("$_");
}

std::string_view last_scope(std::string_view path) {
  const auto starts = scope_starts(path);
  return starts.empty() ? path : path.substr(starts.back());
}

/// For Rust's `<a::Type as b::Trait>::f`: `<Type as Trait>::f` if that fits, or else `Type::f`.
std::string without_subject_paths(std::string_view name, std::size_t width) {
  const auto [type, trait, rest] = split_subject(name);
  if (type.empty()) return std::string(name);
  std::string both = fmt::format("<{} as {}>{}", last_scope(type), last_scope(trait), rest);
  if (!trait.empty() && both.size() <= width) return both;
  const bool is_generic = !trait.empty() && !contains(type, "::") && type.size() <= 2;
  return std::string(last_scope(is_generic ? trait : type)).append(rest);
}

/// The innermost scopes that fit. A class and its method come before any template's brackets.
std::string inner_scopes(std::string_view name, std::size_t width) {
  if (name.size() <= width || contains(name, "+0x")) return clip_middle(name, width);
  const auto marked = [](std::string_view inner) { return std::string(kEllipsis).append(inner); };
  std::vector<std::size_t> starts = scope_starts(name);
  std::vector<std::string> choices;
  for (std::size_t index = 0; index + 1 < starts.size(); ++index) choices.push_back(marked(name.substr(starts[index])));
  const auto bare = [&](std::size_t start) {
    const std::string part = without_all(without_all(name.substr(start), "::<...>"), "<...>");
    return part.ends_with("}::operator()") ? without_all(part, "::operator()") : part;
  };
  const std::size_t pair = starts.size() < 2 ? 0 : starts[starts.size() - 2];
  choices.push_back(bare(0));
  if (pair != 0) choices.insert(choices.end(), {marked(bare(pair)), bare(pair)});
  if (!starts.empty()) choices.push_back(marked(bare(starts.back())));
  const auto fitting = std::ranges::find_if(choices, [&](const std::string& choice) { return choice.size() <= width; });
  if (fitting != choices.end()) return *fitting;
  const std::string last = bare(starts.empty() ? 0 : starts.back());
  // A closure is known by the function that it is in.
  return last.ends_with('}') ? clip_end(last, width) : clip_middle(last, width);
}

std::string shorten(std::string_view name, std::size_t width) {
  std::string shorter(name);
  for (const std::string_view scope : {kAnonymous, std::string_view("__cxx11::"), std::string_view("__1::")}) {
    if (shorter.size() > width) shorter = without_all(shorter, scope);
  }
  for (const std::string_view brackets : {"()", "<>", "[]"}) {
    if (shorter.size() > width) shorter = elide_brackets(shorter, brackets[0], brackets[1], kEllipsis.size());
  }
  if (shorter.size() > width) shorter = std::string(without_parameters(without_return_type(shorter)));
  if (shorter.size() > width) shorter = without_subject_paths(shorter, width);
  if (shorter.size() > width && contains(shorter, "{unnamed type")) shorter = elide_brackets(shorter, '{', '}', 0);
  if (constexpr std::string_view kLambda = "{...}::operator()"; shorter.ends_with(kLambda))
    shorter.replace(shorter.size() - kLambda.size(), kNowhere, "{lambda}");
  return inner_scopes(shorter, width);
}

/// Removes the ` file:12` with which `label` ends, if it does, and returns that.
std::string_view take_place(std::string_view& label) {
  const auto colon = label.find_last_not_of("0123456789");
  const auto space = label.rfind(' ');
  if (colon == kNowhere || colon + 1 == label.size() || label[colon] != ':' || space == kNowhere) return {};
  const std::string_view place = label.substr(space);
  label.remove_suffix(place.size());
  return place;
}

/// The word of `label` at which it parts from `other`, or else the next one.
std::string_view telling_word(std::string_view label, std::string_view other) {
  const auto is_letter = [](char byte) { return is_word_byte(byte) || (byte & 0x80) != 0; };
  auto start = std::ranges::mismatch(label, other).in1;
  if (start == label.end() || !is_letter(*start)) {
    const bool ends_word = start != label.begin() && is_letter(start[-1]);
    start = ends_word ? start - 1 : std::find_if(start, label.end(), is_letter);
  }
  const auto end = std::find_if_not(start, label.end(), is_letter);
  while (start != end && start != label.begin() && is_letter(start[-1])) --start;
  return {start, end};
}

std::string with_remark(std::string_view label, std::string_view remark, std::size_t width) {
  const std::string ending = fmt::format(" ({})", clip_middle(remark, width / 2));
  return ending.size() >= width ? clip_middle(remark, width) : short_name(label, width - ending.size()) + ending;
}

}  // namespace

std::vector<std::size_t> scope_starts(std::string_view name) {
  std::vector<std::size_t> starts;
  int depth = 0;
  for (std::size_t position = 0; position < name.size() && !name.substr(position).starts_with("operator"); ++position) {
    const char byte = name[position];
    if (contains("<({[", name.substr(position, 1))) ++depth;
    if (contains(">)}]", name.substr(position, 1))) --depth;
    const bool ends_scope = byte == '.' || byte == '/' || (byte == ':' && position > 0 && name[position - 1] == ':');
    if (depth == 0 && ends_scope && !needs_its_scope(name.substr(position + 1))) starts.push_back(position + 1);
  }
  return starts;
}

std::string short_name(std::string_view name, std::size_t width) {
  constexpr std::size_t kLeastName = 12;
  if (name.size() <= width) return std::string(name);
  std::string_view inlined = name.ends_with(kInlinedMark) ? kInlinedMark : "";
  name.remove_suffix(inlined.size());
  std::string_view place = take_place(name);
  const auto others = name.find(kSharesCode);
  std::string_view shared = others == kNowhere ? "" : name.substr(others);
  name.remove_suffix(shared.size());

  const std::size_t room = width - std::min({width, kLeastName, name.size()});
  const auto ending = [&] { return std::string(shared).append(place).append(inlined); };
  if (ending().size() > room && !shared.empty()) shared = " [shared]";
  for (std::string_view* part : {&inlined, &shared, &place}) {
    if (ending().size() > room) *part = {};
  }
  return shorten(name, width - ending().size()) + ending();
}

std::vector<std::string> short_names(std::span<const std::string> labels, std::size_t width) {
  std::map<std::string_view, std::string> shown;
  for (const std::string& label : labels) shown[label];
  std::map<std::string, std::vector<std::string_view>> alike;  // Sorted, so neighbours have the most in common.
  for (const auto& [label, unused] : shown) alike[short_name(label, width)].push_back(label);

  std::set<std::string> taken;
  for (const auto& [name, group] : alike) {
    if (group.size() == 1) shown[group.front()] = *taken.insert(name).first;
  }
  std::size_t number = 0;
  for (const auto& [name, group] : alike) {
    for (std::size_t index = 0; group.size() > 1 && index < group.size(); ++index) {
      const std::string_view label = group[index];
      std::map<const char*, std::string> words;  // In the label's order.
      for (const std::size_t other : {index - 1, index + 1}) {
        const std::string_view word = other < group.size() ? telling_word(label, group[other]) : "";
        if (!word.empty()) words[word.data()] = word;
      }
      std::string remark;
      for (const auto& [start, word] : words) remark.append(remark.empty() ? "" : ",").append(word);
      std::string text = remark.empty() || label == name ? name : with_remark(label, remark, width);
      if (taken.contains(text)) text = with_remark(label, fmt::format("#{}", ++number), width);
      shown[label] = *taken.insert(std::move(text)).first;
    }
  }
  std::vector<std::string> names;
  names.reserve(labels.size());
  for (const std::string& label : labels) names.push_back(shown[label]);
  return names;
}

}  // namespace stacktap::report
