#include "record/sinks/period.h"

#include "record/sinks/output_file.h"
#include "record/system/errors.h"

namespace stacktap {

report::Profile Period::profile(const report::ReportOptions& options) const {
  if (earlier_.empty()) return last_;
  earlier_.end_with(last_);
  try {
    return report::read_recording(std::bind_front(&Journal::read, &earlier_), earlier_.size(), options);
  } catch (const std::runtime_error& error) {
    report::Profile rest = last_;
    rest.run.notes.push_back(fmt::format(
        "Only the last seconds are here, since the file of the earlier ones cannot be read: {}.", error.what()));
    return rest;
  }
}

bool Period::is_long() const {
  constexpr std::uint64_t kMostToJoin = 512U << 10U;
  return earlier_.size() > kMostToJoin;
}

std::string Period::bytes() const {
  if (!is_long()) return report::encode_recording(profile());
  earlier_.end_with(last_);
  std::string bytes(earlier_.size(), '\0');
  bytes.resize(earlier_.read(0, bytes));
  return bytes;
}

Fd Period::as_file() const {
  if (!is_long()) return Fd::holding(bytes());
  earlier_.end_with(last_);
  Fd file = make_scratch_file();
  std::string block(1U << 20U, '\0');
  for (std::uint64_t offset = 0; const std::size_t size = earlier_.read(offset, block); offset += size) {
    if (!file.write_all({block.data(), size})) return Fd::holding(bytes());
  }
  return file;
}

Fd Period::as_finished_file() const {
  Fd own = earlier_.finished_file();
  return own ? std::move(own) : as_file();
}

void Period::finish_own_file(const std::function<std::string()>& join) const {
  earlier_.end_with(last_);
  const bool is_whole = earlier_.finish_file();
  if (is_whole && !join) return;
  const std::string whole = join ? join() : bytes();
  earlier_.leave_file();
  try {
    replace_file(own_file(), whole);
  } catch (const std::runtime_error&) {
    if (!is_whole) throw;
  }
}

}  // namespace stacktap
