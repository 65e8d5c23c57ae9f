#include "record/sinks/journal.h"

#include <sys/stat.h>

#include <filesystem>

#include "record/sinks/growing_mark.h"
#include "record/sinks/output_file.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kMostWithoutFile = 4U << 20U;
constexpr std::uint64_t kMostWaiting = 256U << 20U;

/// One that has not ended, if there is one.
pid_t a_process_of(const report::Run& run) {
  const auto& lives = run.activity.processes;
  const auto living = std::ranges::find_if(lives, [](const report::ProcessLife& life) { return !life.end; });
  if (living != lives.end()) return living->pid;
  return lives.empty() ? 0 : lives.front().pid;
}

}  // namespace

Fd make_scratch_file() {
  // /tmp is often in memory, and /var/tmp is not.
  const char* chosen = getenv("TMPDIR");
  for (const char* directory : {chosen != nullptr ? chosen : "/var/tmp", "/tmp", "."}) {
    if (Fd file{open(directory, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600)}) return file;
  }
  return Fd::holding("");
}

std::uint64_t Journal::size() const { return written_ + waiting_size_ + ending_.size(); }

std::size_t Journal::read(std::uint64_t offset, std::span<char> space) const {
  std::size_t filled = 0;
  if (offset < written_) {
    const std::size_t wanted = std::min<std::uint64_t>(space.size(), written_ - offset);
    if (filled = file_.read_at(offset, space.first(wanted)); filled < wanted) return filled;
  }
  offset -= std::min(offset, written_);
  const auto copy_from = [&](std::string_view piece) {
    if (offset < piece.size()) filled += piece.copy(space.data() + filled, space.size() - filled, offset);
    offset -= std::min<std::uint64_t>(offset, piece.size());
  };
  for (auto piece = waiting_.begin(); piece != waiting_.end() && filled < space.size(); ++piece) copy_from(*piece);
  copy_from(ending_);
  return filled;
}

void Journal::append(report::Profile part, bool is_last) {
  if (!std::exchange(ending_, {}).empty()) writer_.take_back_samples();
  is_in_file_ = false;
  const bool has_room = is_last || waiting_size_ < kMostWaiting;
  const std::uint64_t before = is_last ? latest_end_ : std::exchange(latest_end_, part.run.duration);
  if (!has_room) dropped_time_ += latest_end_ - before;
  if (dropped_time_ != 0) {
    part.run.notes.push_back(fmt::format("The samples of {} are missing, since the disk had no room for them.",
                                         report::format_duration(dropped_time_)));
  }
  auto [chunk, samples] = writer_.encode(part, is_last);
  if (!has_room) {
    writer_.take_back_samples();
  } else {
    (is_last ? ending_ : chunk) += samples;
  }
  waiting_size_ += chunk.size();
  if (!chunk.empty()) waiting_.push_back(std::move(chunk));
}

void Journal::end_with(report::Profile last) { append(std::move(last), true); }

void Journal::add(report::Profile part, const JournalPlace& place) {
  const report::Run heading{
      .command = part.run.command, .start_time = part.run.start_time, .processes = part.run.processes};
  const pid_t living = a_process_of(part.run);
  is_finished_ = is_finished_ && std::ranges::none_of(part.run.totals, std::identity(), &report::Total::samples);
  append(std::move(part), false);
  if (is_finished_ && waiting_size_ < kMostWithoutFile) return;
  is_finished_ = false;
  const bool was_troubled = !std::exchange(trouble_, {}).empty();
  if (!file_) open_file(heading, place);
  mark_as_growing(file_, living);
  write_waiting();
  if (!was_troubled && !trouble_.empty())
    say(fmt::format("{}. Sampling goes on, and what is not written waits in memory", trouble_));
}

void Journal::open_file(const report::Run& run, const JournalPlace& place) {
  try {
    const std::string& start = waiting_.front();
    if (place.create) {
      NamedFile made = name_.empty() ? place.create(run, start) : NamedFile{name_, replace_file(name_, start)};
      name_ = made.name;
      is_temporary_ = place.is_temporary;
      file_ = std::move(made.file);
    }
    if (file_) {
      written_ = start.size();
      waiting_size_ -= written_;
      return waiting_.pop_front();
    }
  } catch (const std::runtime_error& error) {
    trouble_ = error.what();
  }
  if (waiting_size_ >= kMostWithoutFile) file_ = make_scratch_file();
}

// Whole or not at all, so that other tools can still read the file.
bool Journal::write_at_end(std::string_view bytes) {
  const auto end = static_cast<off_t>(written_);
  if (ftruncate(file_.get(), end) == 0 && lseek(file_.get(), end, SEEK_SET) == end && file_.write_all(bytes))
    return true;
  trouble_ = fmt::format("cannot write {}: {}", name_.empty() ? "a temporary file" : name_, error_text(errno));
  [[maybe_unused]] const int failed = ftruncate(file_.get(), end);
  return false;
}

void Journal::write_waiting() {
  for (; file_ && !waiting_.empty() && write_at_end(waiting_.front()); waiting_.pop_front()) {
    written_ += waiting_.front().size();
    waiting_size_ -= waiting_.front().size();
  }
}

bool Journal::finish_file() {
  struct stat own {};
  struct stat named {};
  if (fstat(file_.get(), &own) != 0 || stat(name().c_str(), &named) != 0 || own.st_dev != named.st_dev ||
      own.st_ino != named.st_ino)
    return false;
  write_waiting();
  is_finished_ = is_in_file_ = waiting_.empty() && write_at_end(ending_);
  mark_as_growing(file_, 0);
  return is_finished_;
}

void Journal::leave_file() {
  is_finished_ = true;
  is_in_file_ = false;
  if (written_ == 0 || written_ > kMostWaiting) return;
  std::string& start = waiting_.emplace_front(written_, '\0');
  start.resize(file_.read_at(0, start));
  waiting_size_ += start.size();
  written_ = 0;
  file_ = {};
}

void Journal::clear() {
  try {
    if (is_temporary_) remove_file(name_);
  } catch (const std::runtime_error& error) {
    say_verbosely(error.what());
  }
  file_ = {};
  waiting_ = {};
  writer_ = {};
  ending_ = name_ = trouble_ = {};
  written_ = waiting_size_ = latest_end_ = dropped_time_ = 0;
  is_temporary_ = is_finished_ = is_in_file_ = false;
}

}  // namespace stacktap
