#include "report/page/site_tree.h"

#include "report/analysis/call_tree.h"
#include "report/analysis/filters/reshape.h"
#include "report/analysis/frame_filter.h"
#include "report/model/interned.h"
#include "report/model/string_table.h"
#include "report/page/narrow_labels.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"

namespace stacktap::report::page {

Function describe_function(const Frame& frame, std::string_view terse) {
  return {.name = printable(frame.name),
          .shown = printable(frame.shown_name),
          .brief = printable(brief_name(frame.name)),
          .narrow = narrow_labels(printable(terse))};
}

ProfileTree build_site_tree(const Profile& profile, const TreeOptions& options) {
  const CallTree calls = build_call_tree(profile, kEveryEvent, {.lines = true, .full_names = options.full_names});
  const std::vector<std::string> terse = terse_names(profile);
  StringTable modules;
  modules.add("");
  const auto function_of = [&](const Frame& frame) {
    const report::Function* function = frame.function == kNone ? nullptr : &profile.functions[frame.function];
    Function described = describe_function(frame, function != nullptr ? terse[frame.function] : frame.name);
    described.own = function != nullptr && function->own;
    if (function != nullptr && function->module != kNone) {
      described.module = modules.add(printable(profile.modules[function->module].path));
    }
    described.named = function != nullptr && function->named;
    described.marker = function == nullptr || function->marker != Marker::none;
    return described;
  };
  Interned<Function, Index> functions;
  Interned<Site, Index, SourceLine, bool> sites;
  std::vector<Index> site_of_frame(calls.frames.size(), kNone);

  // The root of all comes first, so each node moves up by one, and kNone becomes that root.
  ProfileTree result{.tree = {.nodes = {{}}}};
  for (const CallNode& node : calls.nodes) {
    if (site_of_frame[node.frame] == kNone) {
      const Frame& frame = calls.frames[node.frame];
      const Index function =
          functions.intern({frame.function}, functions.contains({frame.function}) ? Function() : function_of(frame));
      const SourceLine line = frame.line.file == kNone || frame.line.number == 0 ? SourceLine() : frame.line;
      site_of_frame[node.frame] =
          sites.intern({function, line, frame.inlined}, {function, line.file, line.number, frame.inlined});
    }
    result.tree.nodes.push_back({site_of_frame[node.frame], node.parent + 1});
  }
  for (const Index node : calls.node_of_total) result.node_of_total.push_back(node + 1);
  result.tree.modules = modules.strings();
  result.tree.functions = std::move(functions).take();
  result.tree.sites = std::move(sites).take();

  const std::string stand_in(kNoOwnCode);
  result.tree.nodes.push_back({static_cast<Index>(result.tree.sites.size()), 0});
  result.tree.sites.push_back({.function = static_cast<Index>(result.tree.functions.size())});
  result.tree.functions.push_back(
      {.name = stand_in, .shown = stand_in, .brief = stand_in, .narrow = {stand_in}, .marker = true});
  return result;
}

}  // namespace stacktap::report::page
