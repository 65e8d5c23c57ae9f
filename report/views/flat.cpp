// `flat[=N]`: a row per function, by self cost.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <span>

#include "report/analysis/call_tree.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

void write_table(const Request& request, const CallTree& tree, const Health& health, Index group, std::ostream& out) {
  const auto functions = tree.functions(group);
  const std::size_t shown = std::min(functions.size(), request.limit);
  std::size_t module_width = std::string_view("module").size();
  for (const FunctionCost& function : std::span(functions).first(shown)) {
    module_width = std::max(module_width, printable(tree.frames[function.frame].module).size());
  }
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{1:>6} {2:>4} {3:>9}  {4:>6} {5:>9}  {6:>7}  {7:<{0}}  {8}\n", module_width, cells...);
  };
  const auto percent = [&](const Cost& cost) { return format_share(share(cost.weight, tree.total.weight)); };

  row("self%", "±", "self", "total%", "total", "samples", "module", "function");
  for (const auto& [frame, self, total] : std::span(functions).first(shown)) {
    const std::string& module = tree.frames[frame].module;
    row(percent(self), format_error(health, self), format_weight(request, self.weight), percent(total),
        format_weight(request, total.weight), self.samples, module.empty() ? "-" : printable(module),
        tree.frames[frame].label);
  }
  if (shown == functions.size()) return;
  Cost rest;
  for (const FunctionCost& function : std::span(functions).subspan(shown)) rest += function.self;
  out << fmt::format("({} with {} self)\n", format_count(functions.size() - shown, "more function"), percent(rest));
}

}  // namespace

void write_flat(const Request& request, const TreeOptions& options, std::ostream& out) {
  const Health health = assess(request.profile, request.event);
  if (health.total.samples == 0) {
    out << no_samples_message(request) << '\n';
    return;
  }
  if (const std::string lock = only_lock_note(request); !lock.empty()) out << lock << '\n';
  const CallTree tree = build_call_tree(request.profile, request.event, options);
  if (tree.groups.empty()) write_table(request, tree, health, kNone, out);
  for (const Index group : tree.groups) {
    const Cost& cost = tree.nodes[group].total;
    out << fmt::format("{}{} {}, {}, {}\n", group == tree.groups.front() ? "" : "\n", tree.group_title(group),
                       format_share(share(cost.weight, tree.total.weight)), format_weight(request, cost.weight),
                       format_count(cost.samples, "sample"));
    write_table(request, tree, health, group, out);
  }
}

}  // namespace stacktap::report
