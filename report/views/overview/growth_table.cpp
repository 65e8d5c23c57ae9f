// With `--live`: the functions whose blocks keep growing, and then the largest of the others.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/heap/growth.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/views/memory_chart.h"
#include "report/views/overview/tables.h"
#include "report/views/phrases.h"

namespace stacktap::report::overview {

Lines growth_table(const Material& material, std::size_t rows) {
  const Profile& profile = material.request.profile;
  if (!has_growth(profile.run, material.request.event)) return {};
  const FunctionNames names(profile, material.options);
  const HeapGrowth heap = find_growth(profile, names);
  const std::size_t count = heap.by_function.size();

  Lines trends{"trend"};
  Lines sizes{"live"};
  Lines ages{"median age"};
  std::vector<FunctionAt> functions;
  std::size_t shown = 0;
  for (; shown < count && functions.size() < rows; ++shown) {
    const Growth& growth = heap.by_function[shown];
    trends.push_back(describe_trend(growth));
    sizes.push_back(format_amount(growth.bytes, "bytes"));
    ages.push_back(format_duration(growth.median_age));
    functions.push_back({growth.function, growth.line});
    if (growth.caller == kNone || functions.size() == rows) continue;
    for (Lines* column : {&trends, &sizes, &ages}) column->emplace_back();
    functions.push_back({.function = growth.caller, .lead = "  from "});
  }
  const std::size_t taken = widest(trends) + widest(sizes) + widest(ages) + 6;
  Lines lines{fmt::format("Sustained growth ({}see -o growth)",
                          count > shown ? fmt::format("{} of {}; ", shown, format_count(count)) : "")};
  if (shown > 0) {
    const Lines places = name_with_lines(material, names, functions, material.width - std::min(material.width, taken));
    std::ranges::copy(align({trends, sizes, ages, places}, 3), std::back_inserter(lines));
  }
  std::ranges::copy(memory_chart(heap, page_width(material.request)), std::back_inserter(lines));
  return lines;
}

}  // namespace stacktap::report::overview
