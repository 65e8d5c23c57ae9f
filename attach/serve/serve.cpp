// `serve`. It is a program of its own, because loading the HTTP library would slow the start of every other command.
#include <charconv>
#include <thread>

#include "attach/commands/commands.h"
#include "attach/serve/bounded_server.h"
#include "attach/serve/routes.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/signal_queue.h"

namespace stacktap {
namespace {

/// Binds `[HOST:]PORT`, and returns it as it goes into a URL.
std::string bind_to(httplib::Server& server, std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string shown(colon == std::string_view::npos ? "127.0.0.1"
                          : colon == 0                    ? "0.0.0.0"
                                                          : address.substr(0, colon));
  const std::string host = shown.starts_with('[') && shown.ends_with(']') ? shown.substr(1, shown.size() - 2) : shown;
  const std::string_view digits = address.substr(colon + 1);
  std::uint16_t port = 0;
  if (const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
      error != std::errc() || end != digits.end()) {
    wrong_call("'{}' is no address to listen at. Give PORT for loopback, HOST:PORT, or :PORT for every interface",
               address);
  }
  const int bound = port == 0 ? server.bind_to_any_port(host) : server.bind_to_port(host, port) ? port : -1;
  if (bound < 0) fail("cannot listen at {}:{}: {}. Give another address with --listen", shown, port, error_text(errno));
  return fmt::format("{}:{}", shown, bound);
}

}  // namespace

int serve_command(const Invocation& invocation) {
  Invocation asked = invocation;
  if (asked.report.event.empty() && asked.plan().outside == Outside::where_needed)
    asked.given.emplace_back("event", asked.plan().has_span ? "wall,cpu,alloc,lock" : "cpu,alloc,lock");
  if (asked.plan().records(Event::alloc)) asked.given.emplace_back("live", "");
  const Plan plan = asked.plan();
  const SignalQueue signals = SignalQueue::of_endings();
  BoundedServer server;
  const std::string address = bind_to(server, invocation.listen);
  ProfileSource source(invocation.operands.front(), plan, {invocation.trust_seccomp}, invocation.report);
  add_routes(server, source, plan, invocation.report);

  const std::jthread listener([&] { server.listen_after_bind(); });
  while (!server.is_running()) sleep_for(kMillisecond);
  const auto shut_down = [&](void* /*unused*/) { source.close(), server.stop(); };
  const std::unique_ptr<void, decltype(shut_down)> however_it_ends(&server, shut_down);
  say(fmt::format("serving http://{}/ and /debug/pprof/. Ctrl-C ends it", address));
  for (std::string state; !source.follower().ended() && !signals.next();) {
    source.work(signals.fd());
    if (state != source.follower().state()) say(state = source.follower().state());
  }
  return 0;
}

}  // namespace stacktap
