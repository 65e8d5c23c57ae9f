// What `top` shows of a profile, and how keys change that.
#pragma once

#include "attach/top/screen.h"
#include "report/analysis/call_tree.h"
#include "report/options.h"

namespace stacktap {

class TopView {
 public:
  /// All that takes long to work out.
  struct Content {
    Content() = default;
    Content(report::Profile whole, const report::ReportOptions& options, std::size_t width);

    report::Profile profile;
    report::Index event = report::kNone;
    report::CallTree tree;
    std::string heading;
    std::string health;
    std::vector<std::string> own_table;  ///< As in the overview.
    std::vector<std::string> spans;      ///< Likewise.
  };

  explicit TopView(bool by_total) : order_(by_total ? Order::total : Order::self) {}

  /// The selection stays on its function.
  void set_content(Content content);

  void press(int key);

  /// Exactly `height` lines.
  [[nodiscard]] std::vector<ScreenLine> lines(std::size_t width, std::size_t height) const;

 private:
  enum class Order : std::uint8_t { self, total, name };
  using Name = std::pair<std::string, std::string>;  ///< A function's, and its module's.

  [[nodiscard]] Name name_of(report::Index frame) const;
  [[nodiscard]] std::vector<report::FunctionCost> callers_of(const Name& callee) const;
  void fill_rows();
  void add_threads(std::vector<ScreenLine>& lines, std::size_t most) const;
  void add_functions(std::vector<ScreenLine>& lines, std::size_t width, std::size_t most) const;

  Content shown_;
  std::vector<report::FunctionCost> rows_;
  Order order_;
  std::vector<Name> opened_;  ///< The rows are the callers of the last.
  Name selected_;             ///< Empty for the first row, whichever that is.
  std::size_t row_ = 0;
};

}  // namespace stacktap
