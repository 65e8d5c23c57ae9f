// Under `lock`: who held the locks while others waited.
#include <fmt/core.h>

#include <algorithm>

#include "report/analysis/own/lock_holders.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/views/overview/tables.h"

namespace stacktap::report::overview {

Lines holder_table(const Material& material, std::size_t rows) {
  const Profile& profile = material.request.profile;
  const FunctionNames names(profile, material.options);
  const LockHolders all = find_lock_holders(profile, material.request.event, names);
  if (all.holders.empty() || rows == 0) return {};

  Lines shares{"blame"};
  Lines times{"waiting"};
  Lines locks{"lock"};
  std::vector<FunctionAt> functions;
  const auto add_row = [&](std::uint64_t waiting, const FunctionAt& function, const std::string& lock) {
    shares.push_back(format_share(share(waiting, all.waiting)));
    times.push_back(format_duration(waiting));
    functions.push_back(function);
    locks.push_back(clip_middle(printable(lock), material.width / 3));
  };
  std::size_t shown = 0;
  for (; shown < all.holders.size() && functions.size() < rows; ++shown) {
    const LockHolder& holder = all.holders[shown];
    add_row(holder.waiting, {holder.function, holder.line}, describe_locks(holder));
    // A function that holds the lock for whatever it is given says little by itself.
    if (holder.by_caller.size() < 2 || 2 * holder.waiting <= all.waiting) continue;
    const auto callers = heaviest_first(holder.by_caller);
    for (const auto& [caller, waiting] : std::span(callers).first(2)) {
      if (functions.size() < rows) add_row(waiting, {.function = caller, .lead = "  from "}, "");
    }
  }
  const std::size_t taken = widest(times) + widest(locks) + 12;
  Lines lines = align({shares, times, name_with_lines(material, names, functions, material.width - taken), locks}, 2);
  // A filter picks holders and waiters each by their own stacks.
  const double explained = std::min(share(all.waiting, material.health.total.weight), 1.0);
  lines.insert(
      lines.begin(),
      fmt::format("Who held the locks{}{}",
                  material.request.filters.empty()
                      ? fmt::format(", for the {} of the waiting that had a known holder", format_share(explained))
                      : "",
                  shown < all.holders.size() ? fmt::format(" ({} of {})", shown, all.holders.size()) : ""));
  return lines;
}

}  // namespace stacktap::report::overview
