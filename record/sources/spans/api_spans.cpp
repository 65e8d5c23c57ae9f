#include "record/sources/spans/api_spans.h"

#include <fmt/core.h>

#include <cstring>

#include "record/system/clock.h"
#include "report/model/spans.h"
#include "report/text/quantities.h"

namespace stacktap {

const std::string& ApiSpans::name_of(store::Id id) {
  constexpr std::size_t kMostNames = 256;
  static const std::string kOthers = "[other spans]";
  if (const auto known = names_.find(id); known != names_.end()) return known->second;
  const store::LabelRecord* record = targets_.store.labels().at(id);
  if (record == nullptr || names_.size() == kMostNames) return kOthers;
  const auto text = record->text;
  return names_[id] = {text.data(), strnlen(text.data(), text.size())};
}

void ApiSpans::take(const store::SpanRecord& record, std::uint64_t time) {
  // A target can write anything here.
  if (record.start < targets_.store.settings().start_time || record.end < record.start || record.end > time + kSecond)
    return;
  report::Call call{record.end, record.end - record.start};
  if (record.tid != 0) {
    call.thread = spans_.thread(record.process, record.tid, [&] {
      const pid_t tid = targets_.processes.find_thread(record.process, record.tid);
      return tid != 0 ? proc::name_of(tid) : "";
    });
  }
  report::add_call(spans_.span(name_of(record.name), report::SpanMethod::api), call);
}

std::uint64_t ApiSpans::sample() {
  const std::uint64_t time = now();
  std::uint64_t most = 0;
  for (std::uint32_t ring = 0; ring < cursors_.size(); ++ring) {
    const std::uint64_t first = cursors_[ring].next;
    std::uint64_t taken = 0;
    targets_.store.spans(ring).drain(cursors_[ring], [&](const store::SpanRecord& record) {
      take(record, time);
      ++taken;
    });
    lost_ += std::min<std::uint64_t>(cursors_[ring].next - first - taken, UINT32_MAX);
    most = std::max(most, taken);
  }
  return most > store::Store::kCellsPerSpanRing / 32 ? time + kMillisecond : kNever;
}

void ApiSpans::fill(SnapshotBuilder& part) {
  spans_.fill(part);
  if (lost_ == 0) return;
  part.run().notes.push_back(fmt::format("{} of the C API came faster than they could be read, and are left out.",
                                         report::format_count(lost_, "span")));
}

}  // namespace stacktap
