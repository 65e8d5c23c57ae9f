// The functions in which samples were taken, whoever's they are.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/own/library_names.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"
#include "report/views/overview/tables.h"
#include "report/views/phrases.h"

namespace stacktap::report::overview {

Lines function_table(const Material& material, std::size_t rows) {
  constexpr std::size_t kOtherColumns = 24;
  const CallTree& tree = material.tree;
  auto costs = tree.functions();
  std::erase_if(costs, [&](const FunctionCost& cost) {
    if (material.is_slight_marker(cost.frame, cost.total)) return true;
    return cost.self.empty() && (!tree.by_total || is_start_up_name(tree.frames[cost.frame].shown_name));
  });
  const std::size_t count = costs.size();
  costs.resize(std::min(count, rows));
  if (costs.empty()) return {};

  Lines selves{"self"};
  Lines errors{"±"};
  Lines totals{"total"};
  Lines names{"function"};
  Lines modules{"module"};
  for (const auto& [frame, self, total] : costs) {
    selves.push_back(material.percent(self));
    errors.push_back(format_error(material.health, self));
    totals.push_back(material.percent(total));
    names.push_back(tree.frames[frame].label);
    modules.push_back(printable(tree.frames[frame].module));
  }
  const std::size_t room = material.width - kOtherColumns;
  const std::size_t module_width = std::min(widest(modules), std::max(room / 3, room - std::min(room, widest(names))));
  for (std::string& module : modules) module = clip_end(module, module_width);

  Lines lines = align({selves, errors, totals, short_names(names, room - module_width), modules}, 3);
  lines.insert(lines.begin(), count > costs.size()
                                  ? fmt::format("Hottest functions ({} of {})", costs.size(), format_count(count))
                                  : "Hottest functions");
  return lines;
}

}  // namespace stacktap::report::overview
