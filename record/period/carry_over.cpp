#include "record/period/carry_over.h"

#include <map>
#include <tuple>

#include "core/store/tags.h"
#include "core/unwind/frame_buffer.h"

namespace stacktap {

std::vector<LiveAmount> live_amounts(const store::Store& store) {
  struct Balance {
    store::Account account;
    std::int64_t samples;
    std::int64_t weight;
  };
  std::map<std::tuple<std::uint64_t, store::Id, store::Id, bool>, Balance> balances;
  for (store::Id id = 1; id < store.totals().end(); ++id) {
    const store::TotalRecord& total = *store.totals().at(id);
    const store::Account account = total.account;
    const store::NodeRecord* leaf = store.nodes().at(account.stack);
    const bool is_later = store::is_freed_later(account.tag);
    if (account.event != Event::alloc || (leaf == nullptr && !is_later)) continue;
    Balance& balance = balances[{is_later ? account.tag : store::freed_later_tag(leaf->key), account.thread,
                                 account.labels, account.cut_short != 0}];
    if (!is_later) balance.account = account;
    const bool is_freed = is_later || account.tag == store::kFreedTag;
    const auto add = [is_freed](std::int64_t& sum, std::uint64_t amount) {
      sum = static_cast<std::int64_t>(is_freed ? sum - amount : sum + amount);
    };
    add(balance.samples, total.amount.samples);
    add(balance.weight, total.amount.weight);
  }
  std::vector<LiveAmount> live;
  for (const auto& [key, balance] : balances) {
    if (balance.samples <= 0 || balance.weight <= 0 || store.is_paused_stack(balance.account.stack)) continue;
    live.push_back(
        {balance.account, static_cast<std::uint64_t>(balance.samples), static_cast<std::uint64_t>(balance.weight)});
  }
  return live;
}

std::vector<store::Id> locations_of(const store::Store& store, store::Id stack) {
  std::vector<store::Id> locations;
  for (const store::NodeRecord* node = store.nodes().at(stack);
       node != nullptr && locations.size() <= 2 * unwind::kMostFramesKept; node = store.nodes().at(node->parent)) {
    locations.push_back(node->location);
  }
  return locations;
}

store::InternedStack carry_stack(const store::Store& from, const store::Store& to, store::InternedStack stack) {
  const store::InternedStack carried = to.intern_stack(locations_of(from, stack.id));
  return {carried.id, carried.cut_short || stack.cut_short};
}

void carry_live_blocks(const store::Store& from, const store::Store& to) {
  for (const auto& [account, samples, weight] : live_amounts(from)) {
    const store::InternedStack stack = carry_stack(from, to, {account.stack, account.cut_short != 0});
    const store::Account carried{.stack = stack.id,
                                 .event = Event::alloc,
                                 .cut_short = stack.cut_short,
                                 .labels = account.labels,
                                 .tag = store::kCarriedTag};
    if (const store::Id total = to.find_total(carried, 0)) to.add_to(total, Event::alloc, samples, weight);
  }
}

}  // namespace stacktap
