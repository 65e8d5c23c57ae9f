// All that the page is told. web/base/data.js reads what `write_page` makes of it. Every string is printable.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/diff/comparison.h"
#include "report/model/cost.h"
#include "report/model/option_groups.h"
#include "report/model/run.h"

namespace stacktap::report::page {

struct Function {
  std::string name;
  std::string shown;                ///< As the text views show it.
  std::string brief;                ///< Without parameters and template arguments, which a search matches too.
  std::vector<std::string> narrow;  ///< Its `narrow_labels`.
  Index module = 0;
  bool named = false;
  bool marker = false;
  bool own = false;
  std::optional<FunctionChange> change;  ///< Only in a diff.
};

/// A place in a function. Its line is the one that runs, or that makes the call.
struct Site {
  Index function = kNone;
  Index file = kNone;
  std::uint32_t line = 0;
  bool inlined = false;
};

/// The stacks as a tree of sites, in preorder. Node 0 is the root of all, and has no site.
struct SiteTree {
  struct Node {
    Index site = kNone;
    Index parent = kNone;
  };
  std::vector<std::string> modules;  ///< Paths; an empty one stands for no module.
  std::vector<Function> functions;
  std::vector<Site> sites;
  std::vector<Node> nodes;
};

/// Each list of levels has bytes at the same even steps of the whole run.
struct GrowthChart {
  struct Series {
    std::string name;
    std::string brief;
    std::string trend;
    bool grows = false;
    std::uint64_t median_age = 0;
    std::vector<double> levels;
  };
  std::uint64_t duration = 0;
  std::vector<double> live;
  std::vector<double> resident;  ///< Empty if unknown.
  std::vector<Series> series;    ///< At most five functions, fastest first.
};

struct Event {
  std::string name;
  std::string unit;
  std::string summary;
  std::string health;
  std::vector<std::string> findings;
  std::vector<std::string> remarks;  ///< Hints and notes.
  std::string label_subject;         ///< `states`, `locks`, or empty.
  bool exact = false;                ///< There is no sampling error.
  bool counted = true;               ///< Its numbers of samples mean something.
  bool timed = false;                ///< A range of time applies to it.
  std::optional<GrowthChart> growth;
};

/// All that one stack got in one thread.
struct Row {
  Index node = 0;
  Index event = 0;
  Index thread = 0;
  Index process = 0;
  Index label = 0;
  Index group = 0;
  Index bin = kNone;        ///< Of the span's histogram: how long the call took that these samples were in.
  Index scaled_by = kNone;  ///< A row, as in `totals_scaled_by`.
  Cost cost;
};

/// What one row got in one step of time.
struct Tick {
  std::uint32_t step = 0;
  Index row = 0;
  Cost cost;
};

/// A wait that reaches into more than one step, so that a range may hold a part of it.
struct Wait {
  std::uint64_t start = 0;  ///< Nanoseconds since the start of step 0.
  std::uint64_t length = 0;
  Index row = 0;
};

struct Timeline {
  std::uint64_t step = 0;   ///< Nanoseconds.
  std::uint64_t first = 0;  ///< How many steps lie between the start of the whole run, or the Unix epoch, and step 0.
  std::uint32_t steps = 0;  ///< 0 if there is no timeline.
  bool clock = false;       ///< `first` counts from the Unix epoch.
  bool thinned = false;     ///< Some ticks stand for others too. Each thread's weight in each step is still exact.
  std::vector<Tick> ticks;  ///< By step.
  std::vector<Wait> waits;  ///< By start.
};

/// The calls of the profile's first span. There is none without bounds.
struct SpanPanel {
  std::string title;
  std::vector<std::string> remarks;
  std::string causes_title;
  std::vector<std::string> causes;
  std::vector<std::uint64_t> bounds;  ///< One more than there are bins.
  std::vector<std::uint64_t> counts;
  std::vector<std::uint64_t> estimated;  ///< Further calls, which only samples show.
};

struct File {
  std::string path;
  std::map<std::uint32_t, std::string> lines;          ///< Only those at and around the hot ones.
  std::multimap<std::uint32_t, std::string> branches;  ///< By line: what the traces of the whole profile say.
  bool stale = false;                                  ///< The file is newer than the code that was built from it.
};

struct PageData {
  std::string title;
  std::string plain_text;  ///< Shown where scripts do not run.
  SiteTree tree;
  std::vector<Event> events;
  Index event = 0;                   ///< The one to open with.
  std::vector<std::string> threads;  ///< `worker tid=12`
  std::vector<std::string> processes;
  std::vector<std::string> labels;  ///< States or locks.
  std::vector<std::string> groups;  ///< The root frames that `--group` asks for; none without it.
  std::vector<Row> rows;            ///< By node.
  Timeline timeline;
  SpanPanel span;
  std::vector<File> files;
  std::vector<ChangeNode> changes;    ///< Only in a diff, which has one of these and one row for each node.
  bool reversed = false;              ///< Of a diff: the tree starts from the running functions.
  std::optional<std::string> notice;  ///< Only a live page has one, which may be empty.
};

/// The view that the page opens with. The reader can change all of it.
struct Opening {
  TreeOptions tree;
  bool mine = false;
};

/// A page without events shows only its notice.
void write_page(const PageData& data, const Opening& opening, std::ostream& out);

}  // namespace stacktap::report::page
