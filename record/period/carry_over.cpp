#include "record/period/carry_over.h"

#include <tuple>

#include "core/store/tags.h"

namespace stacktap {
namespace {

ThreadKey key_of_thread(const store::Store& store, store::Id id) {
  if (id == store::kNoId || id >= store.threads().size()) return {};
  return {store.threads()[id].process, store.threads()[id].tid};
}

}  // namespace

std::vector<LiveAmount> live_amounts(const store::Store& store) {
  struct Balance {
    store::Account account;
    std::int64_t samples;
    std::int64_t weight;
  };
  std::map<std::tuple<std::uint64_t, ThreadKey, store::Id, bool>, Balance> balances;
  for (store::Id id = 1; id < store.totals().end(); ++id) {
    const store::TotalRecord& total = *store.totals().at(id);
    const std::uint64_t samples = total.amount.samples;
    const std::uint64_t weight = total.amount.weight;
    if (samples == 0 && weight == 0) continue;
    const store::Account account = total.account;
    const store::NodeRecord* leaf = store.nodes().at(account.stack);
    const bool is_later = store::is_freed_later(account.tag);
    if (account.event != Event::alloc || (leaf == nullptr && !is_later)) continue;
    Balance& balance = balances[{is_later ? account.tag : store::freed_later_tag(leaf->key),
                                 key_of_thread(store, account.thread), account.labels, account.cut_short != 0}];
    if (!is_later) balance.account = account;
    const bool is_freed = is_later || account.tag == store::kFreedTag;
    const auto add = [is_freed](std::int64_t& sum, std::uint64_t amount) {
      sum = static_cast<std::int64_t>(is_freed ? sum - amount : sum + amount);
    };
    add(balance.samples, samples);
    add(balance.weight, weight);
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
  const store::NodeRecord* shared = store.nodes().at(stack);
  for (std::size_t nodes = 0; shared != nullptr && nodes < kMostNodesInStack; ++nodes) {
    const store::NodeRecord node = *shared;
    std::ranges::copy(node.frames(), std::back_inserter(locations));
    shared = store.nodes().at(node.parent);
  }
  return locations;
}

std::map<ThreadKey, store::Id> thread_records(const store::Store& store) {
  std::map<ThreadKey, store::Id> records;
  const store::Id last = std::min<store::Id>(store.half_header().threads_taken, store.threads().size() - 1);
  for (store::Id id = 1; id <= last; ++id) {
    store::Id& known = records[key_of_thread(store, id)];
    if (known == store::kNoId || store.threads()[id].name[0] != '\0') known = id;
  }
  return records;
}

store::InternedStack CarryOver::stack(store::InternedStack stack) const {
  const store::InternedStack carried = to_.intern_stack(locations_of(from_, stack.id));
  return {carried.id, carried.cut_short || stack.cut_short};
}

store::Account CarryOver::account(store::Account account) {
  const store::InternedStack carried = stack({account.stack, account.cut_short != 0});
  account.stack = carried.id;
  account.cut_short = carried.cut_short ? 1 : 0;
  const auto [thread, is_new] = threads_.try_emplace(account.thread);
  if (is_new && account.thread != store::kNoId && account.thread < from_.threads().size())
    thread->second = to_.add_thread(from_.threads()[account.thread]);
  account.thread = thread->second;
  return account;
}

void CarryOver::live_blocks() {
  for (const LiveAmount& live : live_amounts(from_)) {
    store::Account carried = account(live.account);
    carried.tag = store::kCarriedTag;
    if (const store::Id total = to_.find_total(carried, 0)) to_.add_to(total, Event::alloc, live.samples, live.weight);
  }
}

}  // namespace stacktap
