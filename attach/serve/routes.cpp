#include "attach/serve/routes.h"

#include <fmt/core.h>

#include <semaphore>
#include <sstream>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "report/formats/pprof.h"
#include "report/live_page.h"
#include "report/model/labels.h"

namespace stacktap {
namespace {

using Span = ProfileSource::Span;

constexpr std::uint64_t kLongestProfile = 600 * kSecond;
constexpr int kMostWaitingRequests = 16;

struct Endpoint {
  std::string_view name;
  Event event;
  std::uint64_t default_duration;  ///< 0 for the sums since the start.
  bool live_first = false;
};

constexpr std::array kEndpoints{
    Endpoint{"profile", Event::cpu, 30 * kSecond}, Endpoint{"heap", Event::alloc, 0, true},
    Endpoint{"allocs", Event::alloc, 0},           Endpoint{"mutex", Event::lock, 0},
    Endpoint{"wall", Event::wall, 30 * kSecond},
};

constexpr std::string_view kIndex =
    "/                                the last minute, as a page\n"
    "/debug/pprof/profile?seconds=N   CPU\n"
    "/debug/pprof/heap                memory that is not freed\n"
    "/debug/pprof/allocs              memory allocated\n"
    "/debug/pprof/mutex               waits for locks\n"
    "/debug/pprof/wall?seconds=N      every thread's time, with -e wall\n";

/// With these headers `go tool pprof` prints the text.
void refuse(httplib::Response& response, int status, std::string_view cause) {
  response.status = status;
  response.set_header("X-Go-Pprof", "1");
  response.set_content(fmt::format("{}\n", cause), "text/plain; charset=utf-8");
}

std::uint64_t duration_of(const httplib::Request& request, std::uint64_t by_default) {
  if (!request.has_param("seconds")) return by_default;
  const std::uint64_t duration = parse_time(request.get_param_value("seconds"), kSecond).value_or(0);
  if (duration == 0 || duration > kLongestProfile)
    wrong_call("seconds must be above 0, and at most {}", kLongestProfile / kSecond);
  return duration;
}

void answer(const Endpoint& endpoint, ProfileSource& source, const httplib::Request& request,
            httplib::Response& response) {
  static std::counting_semaphore<> places(kMostWaitingRequests);
  const std::uint64_t duration = duration_of(request, endpoint.default_duration);
  if (duration != 0 && !places.try_acquire()) {
    return refuse(
        response, 429,
        fmt::format("{} profiles are being taken already. Try again when one has ended", kMostWaitingRequests));
  }
  const auto give_back = [](std::counting_semaphore<>* taken) { taken->release(); };
  const std::unique_ptr<std::counting_semaphore<>, decltype(give_back)> place(duration != 0 ? &places : nullptr);

  const ProfileSource::Answer got = source.get(duration != 0 ? Span::from_now : Span::since_start, duration);
  if (!got.profile) return refuse(response, 503, got.notice);
  const report::Profile& profile = *got.profile;
  if (needs_agent(endpoint.event) && profile.run.method == report::Method::outside) {
    return refuse(
        response, 404,
        fmt::format("{} needs the agent, and this process is sampled from outside", info_of(endpoint.event).name));
  }
  std::vector<report::Index> events;
  for (const std::string_view name :
       {std::string_view(endpoint.live_first ? report::kLiveBytes : ""), info_of(endpoint.event).name}) {
    const auto event = std::ranges::find(profile.run.events, name, &report::Event::name);
    if (event != profile.run.events.end())
      events.push_back(static_cast<report::Index>(event - profile.run.events.begin()));
  }
  response.set_content(report::encode_pprof(profile, events), "application/octet-stream");
}

}  // namespace

void add_routes(httplib::Server& server, ProfileSource& source, const Plan& plan,
                const report::ReportOptions& options) {
  for (const Endpoint& endpoint : kEndpoints) {
    server.Get(fmt::format("/debug/pprof/{}", endpoint.name), [&](const httplib::Request& request,
                                                                  httplib::Response& response) {
      if (std::ranges::count(plan.events(), endpoint.event) != 0) return answer(endpoint, source, request, response);
      refuse(response, 404,
             fmt::format("{0} is not recorded. Start stacktap serve with {0} in -e", info_of(endpoint.event).name));
    });
  }
  server.Get("/", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    auto [profile, notice] = source.get(Span::last_minute);
    std::ostringstream page;
    profile ? report::write_live_page(std::move(*profile), options, notice, page)
            : report::write_waiting_page(notice, page);
    response.status = profile ? 200 : 503;
    response.set_header("Cache-Control", "no-store");
    response.set_content(std::move(page).str(), "text/html; charset=utf-8");
  });
  server.Get("/debug/pprof/?", [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(std::string(kIndex), "text/plain");
  });
  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD") return httplib::Server::HandlerResponse::Unhandled;
    refuse(response, 405, "only GET is answered");
    return httplib::Server::HandlerResponse::Handled;
  });
  server.set_error_handler(
      httplib::Server::Handler([](const httplib::Request& /*request*/, httplib::Response& response) {
        if (response.body.empty())
          refuse(response, response.status, fmt::format("That is not served here. These are:\n{}", kIndex));
      }));
  server.set_exception_handler(
      [](const httplib::Request& /*request*/, httplib::Response& response, const std::exception_ptr& thrown) {
        try {
          std::rethrow_exception(thrown);
        } catch (const std::invalid_argument& error) {
          refuse(response, 400, error.what());
        } catch (const std::exception& error) {
          refuse(response, 503, error.what());
        }
      });
}

}  // namespace stacktap
