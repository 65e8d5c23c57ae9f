#include "attach/serve/profile_source.h"

#include "record/system/clock.h"
#include "report/model/labels.h"

namespace stacktap {
namespace {

using report::Index;
using report::kNone;
using report::Profile;

constexpr std::uint64_t kLongestPeriod = 10 * kSecond;
/// Past this the sums start again, which a scraper takes for a restart.
constexpr std::size_t kMostFramesSinceStart = 1U << 20U;

/// The totals of the events that `wanted` picks, without what would grow for ever: threads, locks' addresses, times.
template <class Wanted>
Profile sums_of(const Profile& profile, Wanted wanted) {
  const report::Run& run = profile.run;
  Profile sums = profile;
  sums.run = {.command = run.command,
              .start_time = run.start_time,
              .duration = run.duration,
              .events = run.events,
              .labels = run.labels};
  for (report::Labels& labels : sums.run.labels)
    std::erase_if(labels, [](const auto& label) { return label.first == report::kLockLabel; });

  std::vector<Index> moved_to(run.stacks.size(), kNone);
  for (report::Total total : run.totals) {
    if (!wanted(run.events[total.event])) continue;
    std::vector<Index> path;
    for (Index node = total.stack; node != kNone && moved_to[node] == kNone; node = run.stacks[node].parent)
      path.push_back(node);
    for (auto node = path.rbegin(); node != path.rend(); ++node) {
      const auto [location, parent] = run.stacks[*node];
      moved_to[*node] = static_cast<Index>(sums.run.stacks.size());
      sums.run.stacks.push_back({location, parent == kNone ? kNone : moved_to[parent]});
    }
    total.stack = total.stack == kNone ? kNone : moved_to[total.stack];
    total.thread = kNone;
    sums.run.totals.push_back(total);
  }
  return sums;
}

bool is_live(const report::Event& event) { return event.name == report::kLiveBytes; }
bool adds_up(const report::Event& event) {
  return !is_live(event) && (base_name(event) == "alloc" || event.name == "lock");
}

Profile merged(const Profile& earlier, const Profile& later) {
  report::Merger merger;
  if (!earlier.run.events.empty()) merger.add(earlier);
  merger.add(later);
  Profile both = std::move(merger).finish();
  both.run.notes.clear();
  return both;
}

}  // namespace

ProfileSource::ProfileSource(const std::string& target, const Plan& plan, const InjectOptions& options)
    : period_end_(now() + kLongestPeriod),
      follower_(target, plan, options, [this](Profile period) { take_period(std::move(period)); }) {}

Profile ProfileSource::get(Span span, std::uint64_t duration) {
  std::future<Profile> answer;
  {
    const std::lock_guard held(lock_);
    if (closed_) throw std::runtime_error("stacktap is ending");
    answer = new_orders_.emplace_back(Order{span, duration}).answer.get_future();
  }
  return answer.get();
}

void ProfileSource::take_period(Profile period) {
  for (Order& order : open_orders_) (order.periods ? *order.periods : order.periods.emplace()).add(period);
  if (since_start_.run.stacks.size() > kMostFramesSinceStart) since_start_ = {};
  since_start_ = merged(since_start_, sums_of(period, adds_up));
  if (!latest_.run.events.empty()) recent_.add(latest_);
  latest_ = std::move(period);
}

void ProfileSource::refuse(Order& order) const {
  order.answer.set_exception(
      std::make_exception_ptr(std::runtime_error(follower_.attached() ? "stacktap is ending" : follower_.state())));
}

void ProfileSource::begin(Order& order) {
  if (order.span == Span::from_now) {
    order.end = now() + order.duration;
    open_orders_.push_back(std::move(order));
  } else if (order.span == Span::last_minute) {
    order.answer.set_value(recent_.with(latest_));
  } else {
    order.answer.set_value(merged(since_start_, sums_of(latest_, is_live)));
  }
}

void ProfileSource::work(int wake) {
  std::uint64_t deadline = period_end_;
  for (const Order& order : open_orders_) deadline = std::min(deadline, order.end);
  follower_.work(wake, deadline);

  std::list<Order> orders;
  {
    const std::lock_guard held(lock_);
    orders.swap(new_orders_);
  }
  const std::uint64_t time = now();
  if (orders.empty() && time < deadline) return;
  follower_.close_period();
  period_end_ = time + kLongestPeriod;
  open_orders_.remove_if([&](Order& order) {
    if (time < order.end) return false;
    if (!order.periods) return refuse(order), true;
    Profile profile = std::move(*order.periods).finish();
    profile.run.notes = latest_.run.notes;
    order.answer.set_value(std::move(profile));
    return true;
  });
  for (Order& order : orders) follower_.attached() ? begin(order) : refuse(order);
}

void ProfileSource::close() {
  const std::lock_guard held(lock_);
  closed_ = true;
  open_orders_.splice(open_orders_.end(), new_orders_);
  for (Order& order : open_orders_) {
    order.periods ? order.answer.set_value(std::move(*order.periods).finish()) : refuse(order);
  }
  open_orders_.clear();
}

}  // namespace stacktap
