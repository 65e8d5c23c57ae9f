// `firefox`: the Firefox Profiler's processed format, which Perfetto imports too.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>

#include "report/analysis/call_tree.h"
#include "report/analysis/time/time_range.h"
#include "report/formats/formats.h"
#include "report/model/imported.h"
#include "report/model/string_table.h"
#include "report/text/printable.h"

namespace stacktap::report {
namespace firefox {
namespace {

using Json = nlohmann::ordered_json;

/// The last version in which each thread has all its tables. The Firefox Profiler upgrades it as it loads, and
/// Perfetto has read it for longest.
constexpr int kProcessedVersion = 55;
constexpr int kGeckoVersion = 24;
constexpr double kNanosecondsPerMillisecond = 1e6;
/// Waits are cut into pieces of one interval, or into longer ones if there would be more than this.
constexpr std::uint64_t kMostPiecesOfWaits = 1'000'000;

enum Category : std::uint8_t { kOther, kOwn, kLibrary, kWaiting };

Json categories() {
  Json list;
  for (const auto& [name, color] :
       {std::pair("Other", "grey"), {"Own code", "orange"}, {"Library", "blue"}, {"Waiting", "lightblue"}}) {
    list.push_back({{"name", name}, {"color", color}, {"subcategories", Json::array({"Other"})}});
  }
  return list;
}

double milliseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / kNanosecondsPerMillisecond; }

/// The format's tables are objects of columns, with a `length`.
class Table {
 public:
  explicit Table(std::initializer_list<const char*> names) : names_(names), columns_(names.size(), Json::array()) {}

  /// Returns the row's index.
  template <class... Cells>
  Index add(const Cells&... cells) {
    auto column = columns_.begin();
    ((column++)->push_back(cells), ...);
    return static_cast<Index>(columns_.front().size() - 1);
  }

  Json take() && {
    Json table = {{"length", columns_.front().size()}};
    for (std::size_t index = 0; index < names_.size(); ++index) table[names_[index]] = std::move(columns_[index]);
    return table;
  }

 private:
  std::vector<const char*> names_;
  std::vector<Json> columns_;
};

Json unless(bool missing, Index value) { return missing ? Json() : Json(value); }

/// What `make` returned when `key` was first seen.
template <class Key, class Make>
Index once(std::map<Key, Index>& known, const Key& key, Make make) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, make()).first->second;
}

/// The part of the call tree that one thread uses, as the format's tables.
class ThreadTables {
 public:
  ThreadTables(const Profile& profile, const CallTree& tree) : profile_(profile), tree_(tree) {}

  /// A sample has the category of its innermost frame, so a wait ends in a copy of that frame.
  Index stack(Index node, bool waiting) {
    std::vector<std::pair<Index, bool>> unknown;
    std::pair next(node, waiting);
    for (; next.first != kNone && !stack_of_.contains(next); next = {tree_.nodes[next.first].parent, false}) {
      unknown.push_back(next);
    }
    Index prefix = next.first == kNone ? kNone : stack_of_[next];
    for (auto each = unknown.rbegin(); each != unknown.rend(); ++each) {
      prefix = stack_of_[*each] =
          stacks_.add(frame(tree_.nodes[each->first].frame, each->second), unless(prefix == kNone, prefix));
    }
    return prefix;
  }

  void move_into(Json& thread) && {
    thread["markers"] = Table({"data", "name", "startTime", "endTime", "phase", "category"}).take();
    thread["nativeSymbols"] = Table({"libIndex", "address", "name", "functionSize"}).take();
    thread["stackTable"] = std::move(stacks_).take();
    thread["frameTable"] = std::move(frames_).take();
    thread["funcTable"] = std::move(functions_).take();
    thread["resourceTable"] = std::move(resources_).take();
    thread["stringArray"] = strings_.strings();
  }

 private:
  Index text(std::string_view raw) { return strings_.add(printable(raw)); }

  [[nodiscard]] const Function& function_of(const Frame& frame) const {
    static const Function unknown;
    return frame.function == kNone ? unknown : profile_.functions[frame.function];
  }

  Index frame(Index index, bool waiting) {
    return once(frame_of_, {index, waiting}, [&] {
      const Frame& frame = tree_.frames[index];
      const bool is_code = frame.function != kNone && function_of(frame).marker == Marker::none;
      const Category category = waiting ? kWaiting : function_of(frame).own ? kOwn : is_code ? kLibrary : kOther;
      // The format gives a function one file, so a line in another cannot be named.
      const Index file = file_of_.try_emplace(frame.function, frame.line.file).first->second;
      const bool lacks_line = frame.line.number == 0 || frame.line.file != file;
      return frames_.add(function(frame, file), category, 0, unless(lacks_line, frame.line.number), nullptr, -1,
                         frame.inlined ? 1 : 0, nullptr, 0);
    });
  }

  Index function(const Frame& frame, Index file) {
    return once(function_of_, frame.function, [&] {
      const Index module = function_of(frame).module;
      const SourceLine declared = function_of(frame).declared;
      return functions_.add(text(frame.shown_name), false, false, module == kNone ? Json(-1) : Json(resource(module)),
                            file == kNone ? Json() : Json(text(profile_.files[file])),
                            unless(declared.number == 0 || declared.file != file, declared.number), nullptr);
    });
  }

  Index resource(Index module) {
    constexpr int kLibraryType = 1;
    return once(resource_of_, module,
                [&] { return resources_.add(module, text(module_name(profile_, module)), nullptr, kLibraryType); });
  }

  const Profile& profile_;
  const CallTree& tree_;
  StringTable strings_;
  Table stacks_{"frame", "prefix"};
  Table frames_{"func",    "category",    "subcategory",  "line",         "column",
                "address", "inlineDepth", "nativeSymbol", "innerWindowID"};
  Table functions_{"name", "isJS", "relevantForJS", "resource", "fileName", "lineNumber", "columnNumber"};
  Table resources_{"lib", "name", "host", "type"};
  std::map<std::pair<Index, bool>, Index> stack_of_;
  std::map<std::pair<Index, bool>, Index> frame_of_;
  std::map<Index, Index> function_of_;
  std::map<Index, Index> file_of_;
  std::map<Index, Index> resource_of_;
};

class Writer {
 public:
  Writer(const Request& request, const TreeOptions& options)
      : profile_(request.profile),
        run_(profile_.run),
        event_(run_.events[request.event]),
        tree_(build_call_tree(profile_, request.event, {.lines = true, .full_names = options.full_names})),
        waits_(totals_of_waits(run_)),
        interval_(measures_time(event_) && event_.interval > 0 ? event_.interval : 1'000'000) {}

  /// Perfetto knows the format by its first key. Threads are written one at a time, to hold little in memory.
  void write(std::ostream& out) const {
    const auto samples = samples_by_thread();
    std::uint64_t end = run_.duration;
    for (const auto& [thread, own] : samples) end = std::max(end, own.back().time + 1);
    out << R"({"meta":)" << as_text(meta(end)) << R"(,"libs":)" << as_text(libraries()) << R"(,"threads":[)";
    std::string_view separator;
    for (const auto& [thread, own] : samples) out << std::exchange(separator, ",") << as_text(describe(thread, own));
    // The Firefox Profiler refuses a file without threads.
    if (samples.empty()) out << as_text(describe(kNone, {}));
    out << "]}\n";
  }

 private:
  static std::string as_text(const Json& json) {
    constexpr bool kAsciiOnly = true;
    return json.dump(-1, ' ', kAsciiOnly, Json::error_handler_t::replace);
  }

  /// The format has only instants, so a wait becomes a sample for each interval that it lasted. Weight that has no time
  /// comes first, which keeps the totals whole. In a profile without any times, its stacks follow one another.
  [[nodiscard]] std::map<Index, std::vector<TimedSample>> samples_by_thread() const {
    const std::uint64_t piece = std::max(interval_, tree_.total.weight / kMostPiecesOfWaits);
    std::map<Index, std::vector<TimedSample>> samples;
    std::vector<std::uint64_t> timed(run_.totals.size());
    for (const TimedSample& sample : run_.timeline) {
      if (tree_.node_of_total[sample.total] == kNone) continue;
      std::vector<TimedSample>& own = samples[run_.totals[sample.total].thread];
      timed[sample.total] += sample.weight;
      const std::uint64_t pieces =
          waits_[sample.total] ? std::clamp<std::uint64_t>(sample.weight / piece, 1, kMostPiecesOfWaits) : 1;
      for (std::uint64_t left = pieces, rest = sample.weight; left > 0; --left) {
        const std::uint64_t weight = rest / left;
        const std::uint64_t before_end = waits_[sample.total] ? rest - weight / 2 : 0;
        own.push_back({sample.time - std::min(sample.time, before_end), weight, sample.total});
        rest -= weight;
      }
    }
    const bool has_times = !samples.empty();
    for (Index index = 0; index < run_.totals.size(); ++index) {
      const Total& total = run_.totals[index];
      if (tree_.node_of_total[index] == kNone || total.weight <= timed[index]) continue;
      std::vector<TimedSample>& own = samples[total.thread];
      own.push_back({has_times ? 0 : own.size() * interval_, total.weight - timed[index], index});
    }
    for (auto& [thread, own] : samples) std::ranges::stable_sort(own, {}, &TimedSample::time);
    return samples;
  }

  [[nodiscard]] bool knows_cpu_time() const {
    return measures_time(event_) && !run_.timeline.empty() && (event_.name == "cpu" || event_.name == "wall");
  }

  [[nodiscard]] Json meta(std::uint64_t end) const {
    Json notes = Json::array({{{"label", "Event"}, {"format", "string"}, {"value", printable(event_.name)}}});
    for (const std::string& note : run_.notes) {
      notes.push_back({{"label", "Note"}, {"format", "string"}, {"value", printable(note)}});
    }
    return {{"version", kGeckoVersion},
            {"preprocessedProfileVersion", kProcessedVersion},
            {"product", run_.command.empty() ? "Profile" : printable(run_.command)},
            {"importedFrom", "stacktap " STACKTAP_VERSION},
            {"interval", milliseconds(interval_)},
            {"startTime", milliseconds(static_cast<std::uint64_t>(run_.start_time))},
            {"profilingStartTime", 0},
            {"profilingEndTime", milliseconds(end)},
            {"sampleUnits", {{"time", "ms"}, {"eventDelay", "ms"}, {"threadCPUDelta", "µs"}}},
            {"processType", 0},
            {"stackwalk", 1},
            {"symbolicated", true},
            {"symbolicationNotSupported", true},
            {"usesOnlyOneStackType", true},
            {"sourceCodeIsNotOnSearchfox", true},
            {"categories", categories()},
            {"markerSchema", Json::array()},
            {"extra", Json::array({{{"label", "stacktap"}, {"entries", notes}}})}};
  }

  [[nodiscard]] Json libraries() const {
    Json list = Json::array();
    for (const Module& module : profile_.modules) {
      const std::string path = printable(module.path);
      list.push_back({{"name", file_name(path)},
                      {"path", path},
                      {"debugName", file_name(path)},
                      {"debugPath", path},
                      {"breakpadId", ""},
                      {"codeId", module.build_id},
                      {"arch", ""}});
    }
    return list;
  }

  [[nodiscard]] Json describe(Index index, const std::vector<TimedSample>& samples) const {
    const Thread thread = index == kNone ? Thread{.name = "unknown thread"} : run_.threads[index];
    const Process process =
        thread.process == kNone ? Process{.name = "unknown process"} : run_.processes[thread.process];
    ThreadTables tables(profile_, tree_);
    Table rows{"stack", "time", "weight", "threadCPUDelta"};
    for (const TimedSample& sample : samples) {
      rows.add(tables.stack(tree_.node_of_total[sample.total], waits_[sample.total]), milliseconds(sample.time),
               measures_time(event_) ? milliseconds(sample.weight) : outward_amount(event_, sample.weight),
               waits_[sample.total] ? 0 : sample.weight / 1000);
    }
    Json described = {{"name", printable(thread.name)},
                      {"tid", thread.tid},
                      {"pid", std::to_string(process.pid)},
                      {"processName", printable(process.name)},
                      {"isMainThread", thread.tid == process.pid},
                      {"processType", "default"},
                      {"processStartupTime", 0},
                      {"processShutdownTime", nullptr},
                      {"registerTime", 0},
                      {"unregisterTime", nullptr},
                      {"pausedRanges", Json::array()}};
    described["samples"] = std::move(rows).take();
    // With it, the timeline's height is the share of a CPU. Without it, a thread looks busy between its samples.
    if (!knows_cpu_time()) described["samples"].erase("threadCPUDelta");
    described["samples"]["weightType"] = measures_time(event_)    ? "tracing-ms"
                                         : event_.unit == "bytes" ? "bytes"
                                                                  : "samples";
    std::move(tables).move_into(described);
    return described;
  }

  const Profile& profile_;
  const Run& run_;
  const Event& event_;
  CallTree tree_;
  std::vector<bool> waits_;  ///< By total.
  std::uint64_t interval_;   ///< Nanoseconds.
};

}  // namespace
}  // namespace firefox

void write_firefox(const Request& request, const TreeOptions& options, std::ostream& out) {
  firefox::Writer(request, options).write(out);
}

}  // namespace stacktap::report
