// `speedscope`: that viewer's own format, with one profile, or one for each thread or process that is kept apart.
#include <nlohmann/json.hpp>
#include <ostream>

#include "report/analysis/call_tree.h"
#include "report/formats/formats.h"
#include "report/model/imported.h"

namespace stacktap::report {
namespace {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& json) {
  constexpr bool kAsciiOnly = true;
  return json.dump(-1, ' ', kAsciiOnly, Json::error_handler_t::replace);
}

/// The samples are most of the file, so they are written as they come, and not through a document.
class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const Request& request, std::ostream& out)
      : request_(request), event_(request.profile.run.events[request.event]), out_(out) {}

  void write(const TreeOptions& options) {
    const std::string& command = request_.profile.run.command;
    out_ << R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"stacktap@)" STACKTAP_VERSION
         << R"(","name":)" << to_text(command.empty() ? event_.name : command)
         << R"(,"activeProfileIndex":0,"profiles":[)";
    // The profiles do not overlap, so that their weights add up to the total.
    const CallTree tree = build_call_tree(request_.profile, request_.event, options);
    if (tree.groups.empty()) write_profile(tree, kNone, event_.name);
    for (const Index group : tree.groups) {
      out_ << (group == tree.groups.front() ? "" : ",");
      write_profile(tree, group, tree.group_title(group));
    }
    Json frames = Json::array();
    for (const Frame& frame : tree.frames) {
      frames.push_back({{"name", frame.label}});
      if (!frame.module.empty()) frames.back()["file"] = frame.module;
    }
    out_ << R"(],"shared":{"frames":)" << to_text(frames) << "}}\n";
  }

 private:
  [[nodiscard]] Json amount(std::uint64_t weight) const {
    return has_fractions(event_) ? Json(outward_amount(event_, weight)) : Json(weight);
  }

  void write_profile(const CallTree& tree, Index group, const std::string& name) {
    const bool is_whole = group == kNone;
    const bool knows_unit = event_.unit == "nanoseconds" || event_.unit == "bytes";
    out_ << R"({"type":"sampled","name":)" << to_text(name) << R"(,"unit":")" << (knows_unit ? event_.unit : "none")
         << R"(","startValue":0,"endValue":)" << amount((is_whole ? tree.total : tree.nodes[group].total).weight)
         << R"(,"samples":[)";
    const Index top = is_whole ? 0 : tree.nodes[group].depth + 1;
    const auto end = is_whole ? static_cast<Index>(tree.nodes.size()) : tree.nodes[group].end;
    Json weights = Json::array();
    std::string path;
    std::vector<std::size_t> path_size_at_depth = {0};
    for (Index index = is_whole ? 0 : group + 1; index < end; ++index) {
      const CallNode& node = tree.nodes[index];
      path_size_at_depth.resize(node.depth - top + 1);
      path.resize(path_size_at_depth.back());
      path.append(path.empty() ? "" : ",").append(std::to_string(node.frame));
      path_size_at_depth.push_back(path.size());
      if (node.self.weight == 0) continue;
      out_ << (weights.empty() ? "[" : ",[") << path << ']';
      weights.push_back(amount(node.self.weight));
    }
    out_ << R"(],"weights":)" << weights << '}';
  }

  const Request& request_;
  const Event& event_;
  std::ostream& out_;
};

}  // namespace

void write_speedscope(const Request& request, const TreeOptions& options, std::ostream& out) {
  SpeedscopeWriter(request, out).write(options);
}

}  // namespace stacktap::report
