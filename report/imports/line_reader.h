// The lines of a file of any size, and diagnostics that name them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/recording/gzip.h"

namespace stacktap::report {

class LineReader {
 public:
  static constexpr std::size_t kLongestLine = std::size_t{64} << 20;
  static constexpr std::size_t kMostTitleLines = 5;

  /// `start` is what has been read of `input` already.
  LineReader(std::string start, Unpacker& input);

  /// The next line that is not blank, without a byte-order mark or the blanks at its end; valid until the next call.
  [[nodiscard]] std::optional<std::string_view> next();

  // Of the line last read:
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool follows_blank_line() const { return follows_blank_line_; }
  [[nodiscard]] bool lacks_newline() const { return lacks_newline_; }

  /// Throws std::runtime_error, naming the line.
  [[noreturn]] void fail(std::string_view cause) const;

  /// Counts the line last read, or line `number`, as one whose data may be lost. A few on top count as a title.
  void skip(std::string_view cause) { skip(number_, cause); }
  void skip(std::size_t number, std::string_view cause);

  /// Likewise for a line that is known to hold no data.
  void skip_comment(std::size_t number, std::string_view cause);

  /// Adds a warning that is about no one line.
  void warn(std::string warning) { last_warnings_.push_back(std::move(warning)); }

  [[nodiscard]] bool is_mostly_skipped() const { return lost_ > given_ - skipped_; }
  /// Throws std::runtime_error, naming the first cause.
  void refuse_if_mostly_skipped() const;

  /// `line 3: ...`, about the first line that was lost, or else the first of the title; empty if there is neither.
  [[nodiscard]] std::string first_cause() const { return first_loss_.empty() ? first_title_ : first_loss_; }

  /// One for each of the first few lines passed over, and one for the rest.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  /// Bytes that an editor or a terminal does not show, and that keep a line from being read.
  struct Hidden {
    std::string_view bytes;
    std::string_view advice;
    bool spoils_names = false;  ///< Worth a warning even where the line can be read.
  };

  static const Hidden* hidden_in(std::string_view text);
  std::optional<std::string_view> take_line();
  [[nodiscard]] std::string explained(std::size_t number, std::string_view cause) const;

  Unpacker& input_;
  std::string buffer_;
  std::string_view unread_;  ///< In `buffer_`.
  std::size_t number_ = 0;
  bool follows_blank_line_ = false;
  bool lacks_newline_ = false;
  bool buffer_has_hidden_;
  const Hidden* hidden_ = nullptr;  ///< In the latest line that has any, which is `hidden_line_`.
  std::size_t hidden_line_ = 0;
  std::string_view line_;  ///< The one last given.
  std::size_t given_ = 0;  ///< Lines that are not blank.
  std::size_t skipped_ = 0;
  std::size_t lost_ = 0;  ///< Of `skipped_`: neither comments nor a title.
  std::size_t titles_ = 0;
  std::string first_loss_;
  std::string first_title_;
  std::vector<std::string> warnings_;
  std::vector<std::string> last_warnings_;
};

}  // namespace stacktap::report
